#define ${P}_N_OUTPUTS $n_outputs
/* A prediction for each target. */
void ${p}_predict(const double *row, double predictions[${P}_N_OUTPUTS]);

/* Definitions */
#if $has_median_link
static const double ${p}_weights[] = {
$weights
};

/* Each score is one tree's value. The median is the least such that those up to it have half the weight. */
void ${p}_predict(const double *row, double predictions[${P}_N_OUTPUTS]) {
    double values[${P}_N_SCORES], total = 0, too_low = -HUGE_VAL, median = HUGE_VAL;
    ${p}_scores(row, values);
    for (int t = 0; t < ${P}_N_SCORES; t++) total += ${p}_weights[t];
    for (int i = 0; i < ${P}_N_SCORES; i++) {
        double up_to = 0;
        if (values[i] <= too_low || values[i] >= median) continue;
        for (int t = 0; t < ${P}_N_SCORES; t++) up_to += values[t] <= values[i] ? ${p}_weights[t] : 0;
        if (up_to < total / 2) too_low = values[i];
        else median = values[i];
    }
    predictions[0] = median;
}
#else
void ${p}_predict(const double *row, double predictions[${P}_N_OUTPUTS]) {
    ${p}_scores(row, predictions);
    for (int k = 0; k < ${P}_N_OUTPUTS; k++) {
#if $has_log_link
        predictions[k] = predictions[k] > 0 ? 1 / ${p}_exp(-predictions[k]) : ${p}_exp(predictions[k]);
#else
        predictions[k] /= $n_averaged; /* the number of trees, if they are averaged */
#endif
    }
}
#endif
