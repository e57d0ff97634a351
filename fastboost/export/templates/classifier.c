void ${p}_probabilities(const double *row, double probabilities[${P}_N_CLASSES]);

/* Definitions */
enum ${p}_link { ${P}_LOGISTIC, ${P}_LINEAR, ${P}_HINGE, ${P}_SOFTMAX, ${P}_MEAN };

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
