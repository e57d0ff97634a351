/* A prediction for each target. There are as many as there are scores. */
void ${p}_predict(const double *row, double predictions[${P}_N_SCORES]);

/* Definitions */
void ${p}_predict(const double *row, double predictions[${P}_N_SCORES]) {
    const int has_log_link = $has_log_link;
    ${p}_scores(row, predictions);
    for (int k = 0; k < ${P}_N_SCORES; k++) {
        const double v = predictions[k] / $n_averaged;
        predictions[k] = !has_log_link ? v : v > 0 ? 1 / ${p}_exp(-v) : ${p}_exp(v);
    }
}
