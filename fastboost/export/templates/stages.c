static const int32_t ${p}_stage_starts[] = {
$stage_starts
};
static const double ${p}_limits[] = {
$limits
};

int ${p}_predict(const double *row) {
    row = ${P}_FEATURES(row);
    for (uint32_t stage = 0; stage < sizeof ${p}_limits / sizeof *${p}_limits; stage++) {
        double sum = 0;
        for (int32_t t = ${p}_stage_starts[stage]; t < ${p}_stage_starts[stage + 1]; t++) {
            ${p}_add_tree(${p}_roots[t], row, &sum);
        }
        if (sum < ${p}_limits[stage]) return 0;
    }
    return 1;
}
