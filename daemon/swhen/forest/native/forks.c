/* The kernel for one job's sweep on large trees: walk once, and fork where the values part ways.
 *
 * A walker stands for a set of values, one bit each. All walkers of a few trees step together, from
 * one list into another; each writes both of its children and keeps those that hold any value, so
 * no branch depends on the data.
 */
#include "forest.h"

#include <stdlib.h>

enum { LANES = 16, TREES = 32 };

static const int32_t LANE_BITS[LANES] = {
    1 << 0, 1 << 1, 1 << 2,  1 << 3,  1 << 4,  1 << 5,  1 << 6,  1 << 7,
    1 << 8, 1 << 9, 1 << 10, 1 << 11, 1 << 12, 1 << 13, 1 << 14, 1 << 15,
};

struct walker {
    uint32_t node;
    uint32_t lanes; /* in the low half; the high half numbers the tree */
};

/* How one row with up to LANES values answers any split. */
struct job {
    int32_t *keys;    /* per column; the last feature's pass no cut */
    uint32_t *rights; /* per cut of the last feature and side for missing, the lanes going right */
    size_t lanes;
};

static void set_values(const struct forest *forest, struct job *job, const word *values)
{
    const struct cuts *cuts = &forest->cuts[forest->n_features - 1];
    for (size_t i = 0; i < 2 * cuts->count; i++) {
        job->rights[i] = 0;
        for (size_t lane = 0; lane < job->lanes; lane++)
            if (column_key(values[lane], i % 2, forest->fixed) >= cuts->keys[i / 2])
                job->rights[i] |= LANE_BITS[lane];
    }
}

/* Move each walker one level down; return how many there are now. */
INLINE size_t step(const struct forest *forest, struct job job, const struct walker *from,
                   size_t count, struct walker *restrict to)
{
    uint32_t swept = 2 * (forest->n_features - 1);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        struct node node = forest->nodes[from[i].node];
        uint32_t forks = -(uint32_t)(node.column >= swept);
        uint32_t right = -(uint32_t)(job.keys[node.column] >= node.threshold) |
                         (job.rights[(2 * node.cut + node.column % 2) & forks] & forks);
        right = (uint16_t)(right & from[i].lanes);
        to[kept] = (struct walker){node.left, from[i].lanes ^ right};
        kept += right != (uint16_t)from[i].lanes;
        to[kept] = (struct walker){node.left + 1, (from[i].lanes & 0xffff0000) | right};
        kept += right != 0;
    }
    return kept;
}

static void add_trees(const struct forest *forest, struct job job, const struct tree *trees,
                      size_t n_trees, union sum *sums)
{
    struct walker lists[2][TREES * LANES + 1];
    size_t count = n_trees, depth = 0;
    for (size_t t = 0; t < n_trees; t++) {
        lists[0][t] = (struct walker){trees[t].root, t << 16 | ((1 << job.lanes) - 1)};
        depth = depth > trees[t].depth ? depth : trees[t].depth;
    }
    for (size_t level = 0; level < depth; level++)
        count = step(forest, job, lists[level % 2], count, lists[1 - level % 2]);

    word leaves[TREES][LANES] = {0};
    for (size_t i = 0; i < count; i++) {
        struct walker walker = lists[depth % 2][i];
        word leaf = forest->nodes[walker.node].leaf;
#pragma GCC unroll 1 /* left as a loop, it is vectorised */
        for (size_t lane = 0; lane < LANES; lane++)
            leaves[walker.lanes >> 16][lane] |= leaf & -((walker.lanes & LANE_BITS[lane]) != 0);
    }
    for (size_t t = 0; t < n_trees; t++)
        for (size_t lane = 0; lane < LANES; lane++)
            add_leaf(&sums[lane], leaves[t][lane], forest->fixed);
}

static void sweep_row(const struct forest *forest, const struct query *query, struct job job,
                      size_t row, size_t value)
{
    for (size_t column = 0; column < 2 * query->width; column++)
        job.keys[column] =
            column_key(query->rows[row * query->width + column / 2], column % 2, forest->fixed);
    job.keys[2 * query->width] = job.keys[2 * query->width + 1] = INT32_MIN;

    union sum sums[LANES];
    for (size_t lane = 0; lane < LANES; lane++)
        sums[lane] = forest->base;
    for (size_t t = 0; t < forest->n_trees; t += TREES) {
        size_t n_trees = forest->n_trees - t < TREES ? forest->n_trees - t : TREES;
        add_trees(forest, job, &forest->trees[t], n_trees, sums);
    }
    for (size_t lane = 0; lane < job.lanes; lane++)
        put_result(query, row * query->n_values + value + lane, sums[lane], forest->fixed);
}

/* Needs two features or more: leaves test the first, which must not be the swept one. */
bool forks_run(const struct forest *forest, const struct query *query)
{
    struct job job = {
        .keys = calloc(2 * forest->n_features, sizeof *job.keys),
        .rights = calloc(2 * forest->cuts[forest->n_features - 1].count + 1, sizeof *job.rights),
    };
    bool done = job.keys && job.rights;
    for (size_t value = 0; done && value < query->n_values; value += LANES) {
        job.lanes = query->n_values - value < LANES ? query->n_values - value : LANES;
        set_values(forest, &job, &query->values[value]);
        for (size_t row = 0; row < query->n_rows; row++)
            sweep_row(forest, query, job, row, value);
    }
    free(job.keys);
    free(job.rights);
    return done;
}
