#define ${P}_N_CLASSES $n_classes
extern const char *const ${p}_classes[${P}_N_CLASSES];
/* The index of a row's class in ${p}_classes. */
int ${p}_predict(const double *row);

/* Definitions */
const char *const ${p}_classes[${P}_N_CLASSES] = {
$classes
};
