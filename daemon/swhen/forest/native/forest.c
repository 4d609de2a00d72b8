/* Check a node table, build a forest from it, and choose the kernel for each query. */
#include "forest.h"

#include <stdlib.h>

bool cpu_has_avx2(void)
{
#ifdef AVX2
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi");
#else
    return false;
#endif
}

/* In a breadth-first tree, each split takes the next two nodes that have no parent yet. */
static bool tree_is_sound(const struct source_node *nodes, int64_t size, int n_features)
{
    int64_t orphan = 1;
    for (int64_t i = 0; i < size; i++) {
        if (i >= orphan || nodes[i].feature >= n_features)
            return false;
        if (nodes[i].feature < 0)
            continue;
        if (nodes[i].left != orphan)
            return false;
        orphan += 2;
    }
    return orphan == size;
}

/* Kernels check no index: a table that passes here keeps all of theirs in bounds. */
bool source_is_sound(const struct source_node *nodes, size_t n_nodes, const int32_t *sizes,
                     size_t n_trees, int n_features)
{
    if (n_features < 1 || n_features > 1 << 16 || n_nodes > INT32_MAX)
        return false;
    for (size_t t = 0; t < n_trees; t++) {
        if ((size_t)sizes[t] > n_nodes || !tree_is_sound(nodes, sizes[t], n_features))
            return false;
        nodes += sizes[t];
        n_nodes -= sizes[t];
    }
    return n_nodes == 0;
}

static struct tree copy_tree(struct forest *forest, const struct source_node *source,
                             uint32_t root, uint32_t size)
{
    struct tree tree = {.root = root, .n_leaves = (size + 1) / 2};
    uint32_t end = root + 1, level_end = root + 1;
    for (uint32_t i = root; i < root + size; i++) {
        if (i == level_end) {
            tree.depth++;
            level_end = end;
        }
        if (source[i].feature < 0) {
            forest->nodes[i] =
                (struct node){.threshold = INT32_MIN, .left = i - 1, .leaf = source[i].value};
        } else {
            forest->nodes[i] = (struct node){
                .threshold = to_key(source[i].value, forest->fixed),
                .column = 2 * source[i].feature + (source[i].missing_right != 0),
                .left = end,
            };
            end += 2;
        }
    }
    return tree;
}

static int by_feature_and_threshold(const void *left, const void *right)
{
    const struct node *a = *(struct node *const *)left, *b = *(struct node *const *)right;
    if (a->column / 2 != b->column / 2)
        return a->column < b->column ? -1 : 1;
    return (a->threshold > b->threshold) - (a->threshold < b->threshold);
}

static bool collect_cuts(struct forest *forest)
{
    struct node **splits = calloc(forest->n_nodes + 1, sizeof *splits);
    if (!splits)
        return false;
    size_t n_splits = 0;
    for (uint32_t i = 0; i < forest->n_nodes; i++)
        if (!is_leaf(forest, i))
            splits[n_splits++] = &forest->nodes[i];
    qsort(splits, n_splits, sizeof *splits, by_feature_and_threshold);

    int32_t *end = forest->cut_keys;
    for (size_t i = 0; i < n_splits; i++) {
        struct cuts *cuts = &forest->cuts[splits[i]->column / 2];
        if (cuts->count == 0)
            cuts->keys = end;
        if (cuts->count == 0 || end[-1] != splits[i]->threshold) {
            *end++ = splits[i]->threshold;
            cuts->count++;
        }
        splits[i]->cut = cuts->count - 1;
    }
    free(splits);
    return true;
}

/* Fill in a forest that has its flags, base and counts. Free it even if memory runs out. */
bool forest_build(struct forest *forest, const struct source_node *source, const int32_t *sizes)
{
    forest->nodes = calloc(forest->n_nodes + 1, sizeof *forest->nodes);
    forest->trees = calloc(forest->n_trees + 1, sizeof *forest->trees);
    forest->cuts = calloc(forest->n_features, sizeof *forest->cuts);
    forest->cut_keys = calloc(forest->n_nodes / 2 + CUT_GROUP, sizeof *forest->cut_keys);
    if (!forest->nodes || !forest->trees || !forest->cuts || !forest->cut_keys)
        return false;

    for (uint32_t t = 0, root = 0; t < forest->n_trees; root += sizes[t++]) {
        forest->trees[t] = copy_tree(forest, source, root, sizes[t]);
        if (forest->most_leaves < forest->trees[t].n_leaves)
            forest->most_leaves = forest->trees[t].n_leaves;
    }
    return collect_cuts(forest) && masks_build(forest) && blocks_build(forest);
}

void forest_free(struct forest *forest)
{
    blocks_free(forest->blocks);
    masks_free(forest->masks);
    free(forest->cut_keys);
    free(forest->cuts);
    free(forest->trees);
    free(forest->nodes);
}

struct kernel forest_kernel(const struct forest *forest, size_t n_rows, bool sweep)
{
    /* A block costs the same however few rows it holds, and a sweep has to compile first. */
    if (forest->blocks && n_rows >= (sweep ? 512 : 64))
        return (struct kernel){"blocks", blocks_run};
    if (forest->masks)
        return (struct kernel){"masks", masks_run};
    if (sweep && forest->n_features > 1)
        return (struct kernel){"forks", forks_run};
    return (struct kernel){"walk", walk_run};
}
