/* A model exported by fastboost. Compile it as C99 or later, without -ffast-math.
 *
 * A row is ${P}_N_FEATURES doubles, with NaN for what is missing. Every function may be called from any thread.
 */
#include <math.h> /* for HUGE_VAL and NAN alone */
#include <stdint.h>

#define ${P}_N_FEATURES $n_features

extern const char *const ${p}_feature_names[${P}_N_FEATURES];

/* The number that stands for a category, given in UTF-8, in a row. A code stands for itself.
 * A category that training did not have gets NaN, -1 or HUGE_VAL. */
double ${p}_category(int feature, const char *text);

/* Definitions */
const char *const ${p}_feature_names[${P}_N_FEATURES] = {
$feature_names
};
static const char *const ${p}_categories[] = {
$categories
};
static const double ${p}_category_numbers[] = {
$category_numbers
};
static const int32_t ${p}_category_starts[] = {
$category_starts
};
static const double ${p}_unseen[] = {
$unseen
};
/* A node is a split, or else leaf number -1 - node. */
static const int32_t ${p}_roots[] = {
$roots
};
static const struct ${p}_split {
    double threshold;
    int32_t feature, left, right, set, missing_left;
} ${p}_splits[] = {
$splits
};
/* A set is its number of words, then the words. Its members go opposite to NaN. */
static const uint32_t ${p}_sets[] = {
$sets
};
/* A leaf adds some values to some outputs. */
static const int32_t ${p}_leaf_starts[] = {
$leaf_starts
};
static const int32_t ${p}_outputs[] = {
$outputs
};
static const double ${p}_values[] = {
$values
};

double ${p}_category(int feature, const char *text) {
    if (feature < 0 || feature >= ${P}_N_FEATURES || !text) return (double)NAN;
    for (int32_t i = ${p}_category_starts[feature]; i < ${p}_category_starts[feature + 1]; i++) {
        const char *a = ${p}_categories[i], *b = text;
        for (; a && *a == *b; a++, b++) {
            if (!*a) return ${p}_category_numbers[i];
        }
    }
    return ${p}_unseen[feature];
}

#define ${P}_N_TREE_FEATURES $n_tree_features
#if $n_encodings
/* An encoding has a value for each key, then for any other, then for NaN. Unless listed, the keys are 0, 1, 2... */
static const struct ${p}_encoding {
    int32_t feature, column, n_keys, first_value, first_key;
} ${p}_encodings[] = {
$encodings
};
static const double ${p}_keys[] = {
$keys
};
static const double ${p}_encoded_values[] = {
$encoded_values
};

static int32_t ${p}_place(const struct ${p}_encoding *encoding, double x) {
    int32_t low = 0, high = encoding->n_keys;
    if (x != x) return high + 1;
    if (encoding->first_key < 0) return x >= 0 && x < high ? (int32_t)x : high;
    while (low < high) {
        const int32_t middle = low + (high - low) / 2;
        const double key = ${p}_keys[encoding->first_key + middle];
        if (key == x) return middle;
        if (key < x) low = middle + 1;
        else high = middle;
    }
    return encoding->n_keys;
}

/* What the trees split: the row, with the encodings of its codes and of its columns of many categories. */
static const double *${p}_features(const double *row, double *features) {
    for (int j = 0; j < ${P}_N_FEATURES; j++) features[j] = row[j];
    for (int e = 0; e < $n_encodings; e++) {
        const struct ${p}_encoding *one = ${p}_encodings + e;
        features[one->feature] = ${p}_encoded_values[one->first_value + ${p}_place(one, row[one->column])];
    }
    return features;
}
#define ${P}_FEATURES(row) ${p}_features(row, (double[${P}_N_TREE_FEATURES]){0})
#else
#define ${P}_FEATURES(row) (row)
#endif

static void ${p}_add_tree(int32_t node, const double *row, double *scores) {
    while (node >= 0) {
        const struct ${p}_split *split = ${p}_splits + node;
        const double x = row[split->feature];
        int leaves_nan; /* whether the row goes where NaN does not */
        if (split->set >= 0) {
            const uint32_t *set = ${p}_sets + split->set;
            leaves_nan = x >= 0 && x < 32.0 * set[0] && (set[1 + (uint32_t)x / 32] >> (uint32_t)x % 32 & 1);
        } else {
            leaves_nan = split->missing_left ? x > split->threshold : x <= split->threshold;
        }
        node = leaves_nan != split->missing_left ? split->left : split->right;
    }
    for (int32_t i = ${p}_leaf_starts[-1 - node]; i < ${p}_leaf_starts[-node]; i++) {
        scores[${p}_outputs[i]] += ${p}_values[i];
    }
}
