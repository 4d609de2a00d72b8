/* The engine's types, shared by its kernels. Only module.c knows about Python.
 *
 * Features, thresholds and leaves travel as 32-bit words: float32 bits, or int32 in a fixed-point
 * forest. Features and thresholds become keys that compare as signed integers, so the two modes
 * differ only in how leaves add up. Every kernel adds them in the order of the trees, as XGBoost
 * does, which makes all kernels agree to the bit.
 */
#ifndef SWHEN_FOREST_H
#define SWHEN_FOREST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))

#ifdef __x86_64__
#define AVX2 __attribute__((target("avx2,bmi")))
#endif

typedef int32_t word;

/* A node as Python hands it over. Trees are breadth first, and `left` counts from the root. */
struct source_node {
    int32_t feature; /* negative at a leaf */
    int32_t left;
    int32_t missing_right;
    word value;
};

/* The next node is `left + (key >= threshold)`. A leaf leads to itself, whatever the key. */
struct node {
    int32_t threshold;
    uint32_t column; /* twice the feature, plus 1 if missing values go right */
    uint32_t left;
    union {
        word leaf;
        uint32_t cut; /* the threshold's index among its feature's cuts */
    };
};

struct tree {
    uint32_t root, depth, n_leaves;
};

/* One feature's distinct thresholds, rising. A key's rank is how many of them it has reached. */
struct cuts {
    int32_t *keys;
    uint32_t count;
};

enum { CUT_GROUP = 16 }; /* so many keys may be read past a feature's last */

union sum {
    float real;
    int64_t fixed;
};

struct forest {
    bool fixed, avx2;
    union sum base;
    uint32_t n_features, n_trees, n_nodes, most_leaves;
    struct node *nodes;
    struct tree *trees;
    struct cuts *cuts;     /* one per feature */
    int32_t *cut_keys;     /* what `cuts` points into */
    struct masks *masks;   /* NULL if that kernel cannot serve this forest */
    struct blocks *blocks; /* likewise */
};

/* Each row gives `n_values` results: one if `values` is NULL and rows hold every feature. */
struct query {
    const word *rows, *values;
    size_t n_rows, n_values, width;
    void *results; /* float, or int64_t in a fixed-point forest */
};

/* Kernels return false when memory runs out. They write nothing to the forest. */
struct kernel {
    const char *name;
    bool (*run)(const struct forest *, const struct query *);
};

/* forest.c */
bool cpu_has_avx2(void);
bool source_is_sound(const struct source_node *, size_t n_nodes, const int32_t *sizes,
                     size_t n_trees, int n_features);
bool forest_build(struct forest *, const struct source_node *, const int32_t *sizes);
void forest_free(struct forest *);
struct kernel forest_kernel(const struct forest *, size_t n_rows, bool sweep);

/* walk.c */
bool walk_run(const struct forest *, const struct query *);

/* forks.c */
bool forks_run(const struct forest *, const struct query *);

/* masks.c */
bool masks_build(struct forest *);
void masks_free(struct masks *);
bool masks_run(const struct forest *, const struct query *);

/* blocks.c */
bool blocks_build(struct forest *);
void blocks_free(struct blocks *);
bool blocks_run(const struct forest *, const struct query *);

INLINE bool is_leaf(const struct forest *forest, uint32_t node)
{
    return forest->nodes[node].left + 1 == node;
}

INLINE bool is_missing(word value, bool fixed)
{
    return (value & INT32_MAX) > (fixed ? INT32_MAX : 0x7f800000);
}

/* Floats are sign and magnitude; as two's complement they keep their order, and -0 equals 0. */
INLINE int32_t to_key(word value, bool fixed)
{
    int32_t negative = -(value < 0);
    return fixed ? value : ((value & INT32_MAX) ^ negative) - negative;
}

/* The key of a value in a node's column: a missing value lies beyond every threshold. */
INLINE int32_t column_key(word value, bool missing_right, bool fixed)
{
    if (is_missing(value, fixed))
        return missing_right ? INT32_MAX : INT32_MIN;
    return to_key(value, fixed);
}

INLINE float to_float(word value)
{
    float real;
    memcpy(&real, &value, sizeof real);
    return real;
}

INLINE void add_leaf(union sum *sum, word leaf, bool fixed)
{
    if (fixed)
        sum->fixed += leaf;
    else
        sum->real += to_float(leaf);
}

INLINE void put_result(const struct query *query, size_t index, union sum sum, bool fixed)
{
    if (fixed)
        ((int64_t *)query->results)[index] = sum.fixed;
    else
        ((float *)query->results)[index] = sum.real;
}

/* Steps through a query's results in order, so that kernels need not tell sweeps from batches. */
struct cursor {
    const word *row;
    size_t value;
};

/* Return the last feature of the cursor's result, and move on to the next. */
INLINE word advance(struct cursor *cursor, const struct query *query)
{
    word last = query->values ? query->values[cursor->value] : cursor->row[query->width - 1];
    if (++cursor->value == query->n_values)
        *cursor = (struct cursor){cursor->row + query->width, 0};
    return last;
}

#endif
