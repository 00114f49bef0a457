// A sparse vector of tensors whose copies share memory. Copying costs O(1). A write changes in
// place the nodes that no other copy has, and duplicates the rest, so copies need no lock between
// them, and an element is freed with the last copy that holds it.
//
// The leaf that was written last is kept out of the tree, so a run of neighbouring writes touches
// the tree once in 16. Any other write touches one node on each level, of which there are at
// most 7.
#ifndef PLUGINS_TENSOR_ARRAY_TRIE_H_
#define PLUGINS_TENSOR_ARRAY_TRIE_H_

#include "opdock/abi.h"

typedef struct trie_node trie_node;

// Zeros and a host make an empty one.
typedef struct trie {
  const od_host *host;
  trie_node *root;
  int height;  // The levels above the leaves.
  trie_node *focus;
  int64_t focus_number;  // Which leaf that is.
} trie;

trie trie_copy(const trie *self);
void trie_free(trie *self);

// Borrowed; null if there is none. An index is from 0 to MOST_ELEMENTS, here and below.
const od_tensor *trie_get(const trie *self, int64_t index);

// Retains `tensor`, which may be null. A failure changes no element.
od_status trie_set(trie *self, int64_t index, const od_tensor *tensor);

#endif  // PLUGINS_TENSOR_ARRAY_TRIE_H_
