/* A cascade exported by fastboost. Compile it as C99 or later, without -ffast-math.
 *
 * It finds the boxes of `Cascade.detect`. Threads may call it at once, each with its own workspace.
 */
#include <stddef.h>
#include <stdint.h>

#define ${P}_WIDTH $width
#define ${P}_HEIGHT $height
#define ${P}_N_STAGES $n_stages
/* The uint32_t words of workspace that an image needs */
#define ${P}_WORKSPACE(width, height) (((size_t)(width) + 1) * ((size_t)(height) + 2) * 3)

typedef struct {
    int32_t x, y, width, height;
    int32_t neighbors; /* the windows that the box stands for */
    int32_t cluster;   /* scratch */
    double score;
} ${p}_box;

/* Detects in grey pixels whose rows are `stride` bytes apart, and returns the number of boxes, in no fixed order.
 * `boxes` must have room for every window that passes, before grouping: if `capacity` is too small, it returns -1.
 * It returns -2 for a scale factor below 1.001, or a side above 32,767. */
int ${p}_detect(const uint8_t *pixels, int width, int height, size_t stride, double scale_factor, int min_neighbors,
                uint32_t *workspace, ${p}_box *boxes, int capacity);

static const int ${p}_is_lbp = $is_lbp, ${p}_has_tilted = $has_tilted;
static const int16_t ${p}_rectangles[][3][4] = {
$rectangles
};
static const float ${p}_weights[][3] = {
$weights
};
static const uint8_t ${p}_tilted[] = {
$tilted
};
static const int32_t ${p}_features[] = {
$features
};
static const float ${p}_thresholds[] = {
$thresholds
};
static const uint32_t ${p}_subsets[][8] = {
$subsets
};
static const int16_t ${p}_children[][2] = {
$children
};
static const float ${p}_leaves[] = {
$leaves
};
static const int32_t ${p}_tree_starts[] = {
$tree_starts
};
static const int32_t ${p}_stage_starts[] = {
$stage_starts
};
static const float ${p}_limits[] = {
$limits
};

/* The integral images of one level: of the pixels, of their squares, and tilted. They wrap, which cancels out. */
typedef struct {
    uint32_t *sums, *squares, *diagonals;
    ptrdiff_t row;
} ${p}_level;

/* To the nearest whole number, ties to even, for x >= 0 */
static int32_t ${p}_round(double x) {
    const int32_t low = (int32_t)x;
    return low + (x - low > 0.5 || (x - low >= 0.5 && low % 2));
}

/* Volatile keeps the compiler from fusing a product with a sum, which would round otherwise. */
static float ${p}_product(float a, float b) {
    volatile float product = a * b;
    return product;
}

/* Where pixel i of m reads among n, and the share, in 256ths, of the pixel after that */
static uint32_t ${p}_sample(int i, int n, int m, size_t *source) {
    volatile double scaled = 1 / ((double)m / n) * (i + 0.5);
    const double position = scaled - 0.5;
    const int low = position < 0 ? 0 : position >= n - 1 ? n - 1 : (int)position;
    *source = (size_t)low;
    return position < 0 || low == n - 1 ? 0 : (uint32_t)${p}_round(256 * (position - low));
}

static void ${p}_integrate(const uint8_t *pixels, int width, int height, size_t stride, int w, int h, ${p}_level level) {
    const ptrdiff_t row = level.row;
    uint32_t *rising = level.sums + row * (h + 1), *falling = level.squares + row * (h + 1);
    uint32_t *columns = level.diagonals + row * (h + 1); /* each one's source and share */
    for (int x = 0; x <= w; x++) {
        size_t source;
        const uint32_t share = ${p}_sample(x, width, w, &source);
        columns[x] = (uint32_t)source << 16 | share;
        level.sums[x] = level.squares[x] = level.diagonals[x] = rising[x] = falling[x] = 0;
    }
    for (int y = 1; y <= h; y++) {
        size_t source;
        const uint32_t below = ${p}_sample(y - 1, height, h, &source);
        const uint8_t *upper = pixels + source * stride, *lower = below ? upper + stride : upper;
        uint32_t *sums = level.sums + y * row, *squares = level.squares + y * row, sum = 0, square = 0;
        sums[0] = squares[0] = 0;
        for (int x = 0; x < w; x++) {
            const uint32_t share = columns[x] & 0xffff, a = columns[x] >> 16, b = a + (share > 0);
            const uint32_t left = upper[a] * (256 - below) + lower[a] * below;
            const uint32_t right = upper[b] * (256 - below) + lower[b] * below;
            /* Two shares in 256ths make 16 bits of fraction, and half a unit rounds them away. */
            const uint32_t pixel = (left * (256 - share) + right * share + 32768) >> 16;
            sums[x + 1] = sums[x + 1 - row] + (sum += pixel);
            squares[x + 1] = squares[x + 1 - row] + (square += pixel * pixel);
        }
        if (!${p}_has_tilted) continue;
        /* The rows' running sums, added up along either diagonal */
        for (int x = 0; x <= w; x++) rising[x] = rising[x < w ? x + 1 : w] + sums[x] - sums[x - row];
        for (int x = w; x > 0; x--) falling[x] = falling[x - 1] + sums[x - 1] - sums[x - 1 - row];
        for (int x = 0; x <= w; x++) level.diagonals[y * row + x] = rising[x] - falling[x];
    }
}

static uint32_t ${p}_area(const uint32_t *window, ptrdiff_t row, int x, int y, int w, int h) {
    window += y * row + x;
    return window[0] - window[w] - window[h * row] + window[h * row + w];
}

static int ${p}_goes_left(int32_t node, ${p}_level window, float norm) {
    const int32_t feature = ${p}_features[node];
    const ptrdiff_t row = window.row;
    float value = 0;
    if (${p}_is_lbp) {
        static const int across[] = {0, 1, 2, 2, 2, 1, 0, 0}, down[] = {0, 0, 0, 1, 2, 2, 2, 1};
        const int16_t *r = ${p}_rectangles[feature][0];
        const uint32_t centre = ${p}_area(window.sums, row, r[0] + r[2], r[1] + r[3], r[2], r[3]);
        unsigned code = 0;
        for (int i = 0; i < 8; i++) {
            const uint32_t cell = ${p}_area(window.sums, row, r[0] + across[i] * r[2], r[1] + down[i] * r[3], r[2], r[3]);
            code = 2 * code + (cell >= centre);
        }
        return ${p}_subsets[node][code / 32] >> code % 32 & 1;
    }
    for (int i = 0; i < 3; i++) {
        const int16_t *r = ${p}_rectangles[feature][i];
        const uint32_t *top = window.diagonals + r[1] * row + r[0];
        const ptrdiff_t right = r[2] * (row + 1), left = r[3] * (row - 1);
        if (!r[2]) continue;
        const uint32_t area = ${p}_tilted[feature] ? top[0] - top[left] - top[right] + top[left + right]
                                                   : ${p}_area(window.sums, row, r[0], r[1], r[2], r[3]);
        value += ${p}_product((float)area, ${p}_weights[feature][i]);
    }
    return ${p}_product(value, norm) < ${p}_thresholds[node];
}

/* 1 / (area * deviation) of a window less its border, or 0 if it is too flat to try */
static float ${p}_norm(${p}_level window) {
    const double size = (${P}_WIDTH - 2) * (${P}_HEIGHT - 2);
    const double sum = ${p}_area(window.sums, window.row, 1, 1, ${P}_WIDTH - 2, ${P}_HEIGHT - 2);
    const double spread = size * ${p}_area(window.squares, window.row, 1, 1, ${P}_WIDTH - 2, ${P}_HEIGHT - 2) - sum * sum;
    /* Heron's method finds the root without libm. It starts from above, since no deviation of bytes reaches 128. */
    double root = 128 * size, before;
    if (spread < 81 * size * size) return 0; /* A deviation below 9 is surely too flat, and needs no root. */
    do {
        before = root;
        root = (root + spread / root) / 2;
    } while (root < before);
    const float norm = (float)(1 / root);
    return size * (double)norm < 0.1 ? norm : 0; /* OpenCV skips a window that deviates by 10 or less. */
}

/* The stages that a window passes, or -1 if it is too flat to try */
static int ${p}_run(${p}_level window, double *sum) {
    const float norm = ${p}_is_lbp ? 1 : ${p}_norm(window);
    if (norm <= 0) return -1;
    for (int stage = 0; stage < ${P}_N_STAGES; stage++) {
        *sum = 0;
        for (int32_t tree = ${p}_stage_starts[stage]; tree < ${p}_stage_starts[stage + 1]; tree++) {
            const int32_t first = ${p}_tree_starts[tree];
            int32_t node = 0;
            while (node >= 0) node = ${p}_children[first + node][!${p}_goes_left(first + node, window, norm)];
            *sum += (double)${p}_leaves[first + tree - 1 - node];
        }
        if (*sum < (double)${p}_limits[stage]) return stage;
    }
    return ${P}_N_STAGES;
}

static int ${p}_near(int32_t difference, double reach) { return difference <= reach && -difference <= reach; }

static int ${p}_root(${p}_box *boxes, int i) {
    for (; boxes[i].cluster != i; i = boxes[i].cluster) boxes[i].cluster = boxes[boxes[i].cluster].cluster;
    return i;
}

/* Averages each cluster of similar boxes, and drops those that are small or lie inside a stronger one.
 * The tolerance of 0.2 of a box's size, and the 3 windows that make a cluster strong, are OpenCV's. */
static int ${p}_group(${p}_box *boxes, int n, int min_neighbors) {
    int kept = 0;
    for (int i = 0; i < n; i++) {
        for (int j = 0; j < i; j++) { /* an earlier box is never the larger */
            const ${p}_box *a = boxes + i, *b = boxes + j;
            const double reach = 0.2 * (b->width + b->height) * 0.5;
            if (${p}_near(a->x - b->x, reach) && ${p}_near(a->x + a->width - b->x - b->width, reach) &&
                ${p}_near(a->y - b->y, reach) && ${p}_near(a->y + a->height - b->y - b->height, reach)) {
                const int first = ${p}_root(boxes, i), second = ${p}_root(boxes, j);
                boxes[first > second ? first : second].cluster = first > second ? second : first;
            }
        }
    }
    for (int i = 0; i < n; i++) {
        ${p}_box *all = boxes + ${p}_root(boxes, i), *one = boxes + i;
        if (all == one) continue;
        all->x += one->x, all->y += one->y, all->width += one->width, all->height += one->height;
        all->neighbors++;
        all->score = one->score > all->score ? one->score : all->score;
    }
    for (int i = 0; i < n; i++) {
        ${p}_box box = boxes[i];
        const float share = 1 / (float)box.neighbors;
        int32_t *sides[] = {&box.x, &box.y, &box.width, &box.height};
        if (box.cluster != i || box.neighbors <= min_neighbors) continue;
        for (int k = 0; k < 4; k++) *sides[k] = ${p}_round((double)${p}_product((float)*sides[k], share));
        boxes[kept++] = box;
    }
    n = kept, kept = 0;
    for (int i = 0; i < n; i++) {
        for (int j = 0; j < n; j++) {
            const ${p}_box *a = boxes + i, *b = boxes + j;
            const int32_t dx = ${p}_round(b->width * 0.2), dy = ${p}_round(b->height * 0.2);
            if (i != j && ((b->neighbors > 3 && b->neighbors > a->neighbors) || a->neighbors < 3) && a->x >= b->x - dx &&
                a->y >= b->y - dy && a->x + a->width <= b->x + b->width + dx && a->y + a->height <= b->y + b->height + dy) {
                boxes[i].cluster = -1;
            }
        }
    }
    for (int i = 0; i < n; i++) {
        if (boxes[i].cluster >= 0) boxes[kept++] = boxes[i];
    }
    return kept;
}

int ${p}_detect(const uint8_t *pixels, int width, int height, size_t stride, double scale_factor, int min_neighbors,
                uint32_t *workspace, ${p}_box *boxes, int capacity) {
    /* OpenCV cuts each level into a stripe for every 32 columns of windows. They can fall short of its last row. */
    const int stripes = (width - ${P}_WIDTH + 32) / 32;
    int n = 0;
    if (!(scale_factor >= 1.001) || width > 32767 || height > 32767) return -2;
    for (double factor = 1; factor < 32768; factor *= scale_factor) {
        if (${p}_round(factor * ${P}_WIDTH) > width || ${p}_round(factor * ${P}_HEIGHT) > height) break;
        const float scale = (float)factor;
        const int w = ${p}_round((double)((float)width / scale)), h = ${p}_round((double)((float)height / scale));
        const int step = scale < 2 ? 2 : 1, rows = h - ${P}_HEIGHT + 1, each = (rows / step + stripes - 1) / stripes;
        const ptrdiff_t plane = (ptrdiff_t)(w + 1) * (h + 2);
        const ${p}_level level = {workspace, workspace + plane, workspace + 2 * plane, w + 1};
        ${p}_integrate(pixels, width, height, stride, w, h, level);
        for (int y = 0; y < rows && y < stripes * step * (each > 1 ? each : 1); y += step) {
            for (int x = 0; x <= w - ${P}_WIDTH; x += step) {
                const ptrdiff_t at = y * level.row + x;
                const ${p}_level window = {level.sums + at, level.squares + at, level.diagonals + at, level.row};
                double score = 0;
                const int passed = ${p}_run(window, &score);
                if (passed == ${P}_N_STAGES) {
                    const int unscaled[] = {x, y, ${P}_WIDTH, ${P}_HEIGHT};
                    int32_t s[4];
                    if (n >= capacity) return -1;
                    for (int k = 0; k < 4; k++) s[k] = ${p}_round((double)${p}_product((float)unscaled[k], scale));
                    boxes[n] = (${p}_box){s[0], s[1], s[2], s[3], 1, n, score};
                    n++;
                } else if (passed == 0) {
                    x += step; /* OpenCV passes over the window after one that the first stage rejects */
                }
            }
        }
    }
    if (min_neighbors > 0) n = ${p}_group(boxes, n, min_neighbors);
    for (int i = 0; i < n; i++) {
        if (boxes[i].width > width - boxes[i].x) boxes[i].width = width - boxes[i].x;
        if (boxes[i].height > height - boxes[i].y) boxes[i].height = height - boxes[i].y;
    }
    return n;
}
