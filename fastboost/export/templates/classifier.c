#define ${P}_N_SCORES $n_scores

/* The sums of the trees: one for each class, or a lone one that is positive for the second class. */
void ${p}_scores(const double *row, double scores[${P}_N_SCORES]);
void ${p}_probabilities(const double *row, double probabilities[${P}_N_CLASSES]);

enum ${p}_link { ${P}_LOGISTIC, ${P}_LINEAR, ${P}_HINGE, ${P}_SOFTMAX, ${P}_MEAN };

void ${p}_scores(const double *row, double scores[${P}_N_SCORES]) {
    row = ${P}_FEATURES(row);
    for (int k = 0; k < ${P}_N_SCORES; k++) scores[k] = 0;
    for (uint32_t t = 0; t < sizeof ${p}_roots / sizeof *${p}_roots; t++) ${p}_add_tree(${p}_roots[t], row, scores);
}

/* Gives every class a score, and returns the first of the highest. */
static int ${p}_rank(const double *row, double scores[${P}_N_CLASSES]) {
    int best = 0;
    ${p}_scores(row, scores + (${P}_N_CLASSES - ${P}_N_SCORES));
#if ${P}_N_SCORES < ${P}_N_CLASSES
    scores[0] = -scores[1];
#endif
    for (int k = 0; k < ${P}_N_CLASSES; k++) best = scores[k] > scores[best] ? k : best;
    return best;
}

int ${p}_predict(const double *row) {
    double scores[${P}_N_CLASSES];
    return ${p}_rank(row, scores);
}

/* e^x for x <= 0, so that no maths library is needed */
static double ${p}_exp(double x) {
    double result = 1, power = 0.5;
    if (x < -700) return 0;
    int halvings = (int)(0.5 - x * 1.4426950408889634);
    x += halvings * 0.6931471805599453;
    for (int i = 14; i > 0; i--) result = 1 + result * x / i;
    for (; halvings; halvings /= 2, power *= power) result *= halvings % 2 ? power : 1;
    return result;
}

static double ${p}_share(enum ${p}_link link, double score, double highest) {
    const double scale = $scale, v = scale * score, size = v < 0 ? -v : v, clipped = size < 1 ? size : 1;
    switch (link) {
    case ${P}_LOGISTIC: return (v < 0 ? ${p}_exp(v) : 1) / (1 + ${p}_exp(-size));
    case ${P}_LINEAR: return v < 0 ? 1 - clipped : 1 + clipped;
    case ${P}_HINGE: return (v < 0 ? 1 - clipped : 1) / (2 - clipped);
    case ${P}_SOFTMAX: return ${p}_exp(scale * (score - highest));
    default: return score;
    }
}

void ${p}_probabilities(const double *row, double probabilities[${P}_N_CLASSES]) {
    const double highest = probabilities[${p}_rank(row, probabilities)];
    const int all_ruled_out = ${p}_share(${P}_$link, highest, highest) < 1e-300;
    double total = 0;
    for (int k = 0; k < ${P}_N_CLASSES; k++) {
        probabilities[k] = all_ruled_out ? probabilities[k] >= highest : ${p}_share(${P}_$link, probabilities[k], highest);
        total += probabilities[k];
    }
    for (int k = 0; k < ${P}_N_CLASSES; k++) probabilities[k] /= total;
}
