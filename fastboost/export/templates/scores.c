#define ${P}_N_SCORES $n_scores
/* The sums of the trees, before the link. Two classes may share one, which is positive for the second. */
void ${p}_scores(const double *row, double scores[${P}_N_SCORES]);

/* Definitions */
void ${p}_scores(const double *row, double scores[${P}_N_SCORES]) {
    row = ${P}_FEATURES(row);
    for (int k = 0; k < ${P}_N_SCORES; k++) scores[k] = 0;
    for (uint32_t t = 0; t < sizeof ${p}_roots / sizeof *${p}_roots; t++) ${p}_add_tree(${p}_roots[t], row, scores);
}
