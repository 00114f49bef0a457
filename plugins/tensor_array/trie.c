#include "plugins/tensor_array/trie.h"

#include <stdatomic.h>

enum { BITS = 4, WIDTH = 1 << BITS };

struct trie_node {
  atomic_int_fast64_t references;
  union {
    trie_node *children[WIDTH];
    od_tensor *tensors[WIDTH];  // In a leaf, whose height is zero.
  };
};

static trie_node *retain(trie_node *node) {
  if (node) atomic_fetch_add_explicit(&node->references, 1, memory_order_relaxed);
  return node;
}

static void release(const od_host *host, trie_node *node, int height) {
  if (!node || atomic_fetch_sub_explicit(&node->references, 1, memory_order_acq_rel) != 1) return;
  for (int i = 0; i < WIDTH; i++) {
    if (height) {
      release(host, node->children[i], height - 1);
    } else if (node->tensors[i]) {
      host->tensor_release(node->tensors[i]);
    }
  }
  free(node);
}

// Leaves at `place` a node that nobody else has. False if memory ran out.
static bool own(const od_host *host, trie_node **place, int height) {
  trie_node *shared = *place;
  if (shared && atomic_load_explicit(&shared->references, memory_order_acquire) == 1) return true;
  trie_node *node = malloc(sizeof *node);
  if (!node) return false;
  atomic_init(&node->references, 1);
  for (int i = 0; i < WIDTH; i++) {
    if (height) {
      node->children[i] = shared ? retain(shared->children[i]) : NULL;
    } else {
      node->tensors[i] =
          shared && shared->tensors[i] ? host->tensor_retain(shared->tensors[i]) : NULL;
    }
  }
  release(host, shared, height);
  *place = node;
  return true;
}

static bool reaches(const trie *self, int64_t leaf_number) {
  return leaf_number >> BITS * self->height == 0;
}

static int64_t branch_to(int64_t leaf_number, int height) {
  return (leaf_number >> BITS * (height - 1)) % WIDTH;
}

// Where the tree keeps a leaf, under nodes that nobody else has. Null if memory ran out.
static trie_node **own_path(trie *self, int64_t leaf_number) {
  for (; !reaches(self, leaf_number); self->height++) {
    trie_node *above = NULL;
    if (!own(self->host, &above, self->height + 1)) return NULL;
    above->children[0] = self->root;
    self->root = above;
  }
  trie_node **place = &self->root;
  for (int height = self->height; height > 0; height--) {
    if (!own(self->host, place, height)) return NULL;
    place = &(*place)->children[branch_to(leaf_number, height)];
  }
  return place;
}

static bool move_focus(trie *self, int64_t leaf_number) {
  if (self->focus) {
    trie_node **home = own_path(self, self->focus_number);
    if (!home) return false;
    *home = self->focus;
    self->focus = NULL;
  }
  trie_node **place = own_path(self, leaf_number);
  if (!place) return false;
  self->focus = *place;
  self->focus_number = leaf_number;
  *place = NULL;
  return true;
}

trie trie_copy(const trie *self) {
  retain(self->root);
  retain(self->focus);
  return *self;
}

void trie_free(trie *self) {
  release(self->host, self->root, self->height);
  release(self->host, self->focus, 0);
}

const od_tensor *trie_get(const trie *self, int64_t index) {
  const int64_t leaf_number = index / WIDTH;
  if (self->focus && leaf_number == self->focus_number) return self->focus->tensors[index % WIDTH];
  const trie_node *node = reaches(self, leaf_number) ? self->root : NULL;
  for (int height = self->height; node && height > 0; height--) {
    node = node->children[branch_to(leaf_number, height)];
  }
  return node ? node->tensors[index % WIDTH] : NULL;
}

od_status trie_set(trie *self, int64_t index, const od_tensor *tensor) {
  if (!tensor && !trie_get(self, index)) return OD_OK;
  const bool is_in_focus = self->focus && index / WIDTH == self->focus_number;
  if (!is_in_focus && !move_focus(self, index / WIDTH)) return od_out_of_memory();
  if (!own(self->host, &self->focus, 0)) return od_out_of_memory();
  od_tensor *replaced = self->focus->tensors[index % WIDTH];
  self->focus->tensors[index % WIDTH] = tensor ? self->host->tensor_retain(tensor) : NULL;
  if (replaced) self->host->tensor_release(replaced);
  return OD_OK;
}
