// A client of heddle.proto that adds two vectors with add.ptx and checks the sum, in C that is also C++.
// It encodes its few messages by hand so as to need no library. A real client uses the code that protoc generates.
#ifndef HEDDLE_ADD_MESSAGES_H
#define HEDDLE_ADD_MESSAGES_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct message {
  uint8_t *bytes;
  size_t size;
};

static inline void append(struct message *m, const void *bytes, size_t size) {
  m->bytes = (uint8_t *)realloc(m->bytes, m->size + size + 1);
  if (size) memcpy(m->bytes + m->size, bytes, size);
  m->size += size;
}

static inline void append_varint(struct message *m, uint64_t n) {
  do {
    uint8_t low = (n & 127) | (n > 127 ? 128 : 0);
    append(m, &low, 1);
  } while (n >>= 7);
}

// Each of these makes a message of one field. Those that are given messages use them up.
static inline struct message number(int field, uint64_t n) {
  struct message m = {NULL, 0};
  append_varint(&m, field << 3);
  append_varint(&m, n);
  return m;
}

static inline struct message data(int field, const void *bytes, size_t size) {
  struct message m = {NULL, 0};
  append_varint(&m, field << 3 | 2);
  append_varint(&m, size);
  append(&m, bytes, size);
  return m;
}

static inline struct message nested(int field, struct message inner) {
  struct message m = data(field, inner.bytes, inner.size);
  free(inner.bytes);
  return m;
}

static inline struct message both(struct message a, struct message b) {
  append(&a, b.bytes, b.size);
  free(b.bytes);
  return a;
}

// A field that has been read: a number, or some bytes and how many.
struct field {
  const uint8_t *bytes;
  uint64_t number;
};

static inline uint64_t read_varint(const uint8_t **at) {
  uint64_t n = 0;
  for (int shift = 0;; shift += 7) {
    n |= (uint64_t)(**at & 127) << shift;
    if (*(*at)++ < 128) return n;
  }
}

static inline struct field field_of(struct field outer, uint64_t wanted) {
  struct field found = {NULL, 0};
  for (const uint8_t *at = outer.bytes; at && at < outer.bytes + outer.number;) {
    uint64_t key = read_varint(&at), n = read_varint(&at);
    if (key >> 3 == wanted) found.bytes = at, found.number = n;
    if (key & 2) at += n;
  }
  return found;
}

struct adder {
  uint32_t count;
  void *context;
  void (*send)(void *context, const uint8_t *bytes, size_t size);
};

enum { ALLOCATED = 1, SUMMED = 2 }; // the ids of the completions that it waits for

static inline void request(const struct adder *a, struct message m) {
  a->send(a->context, m.bytes, m.size);
  free(m.bytes);
}

static inline void submit(const struct adder *a, struct message command) { request(a, nested(3, nested(2, command))); }

static inline struct message copy_command(struct message to, struct message from, size_t size) {
  return nested(3, both(both(nested(1, to), nested(2, from)), nested(3, number(1, size))));
}

// Sends Load, GetKernel and Allocate.
static inline void adder_start(const struct adder *a, const char *ptx) {
  request(a, nested(18, both(number(1, 1), data(2, ptx, strlen(ptx)))));
  request(a, nested(20, both(both(number(1, 1), number(2, 1)), data(3, "add", 3))));
  request(a, both(number(1, ALLOCATED), nested(7, number(1, 3 * sizeof(uint32_t) * a->count))));
}

// Sends a Copy in, the Launch and a Copy out.
static inline void adder_run(const struct adder *a, uint64_t address) {
  const size_t size = sizeof(uint32_t) * a->count;
  const uint64_t vectors[] = {address, address + size, address + 2 * size};
  uint32_t *inputs = (uint32_t *)malloc(2 * size);
  for (uint32_t i = 0; i < 2 * a->count; i++) inputs[i] = i;
  submit(a, copy_command(number(1, address), data(3, inputs, 2 * size), 2 * size));
  free(inputs);

  struct message launch = number(1, 1);
  const uint64_t shapes[] = {(a->count + 255) / 256, 256};
  for (int i = 0; i < 2; i++) launch = both(launch, nested(2 + i, both(number(1, shapes[i]), both(number(2, 1), number(3, 1)))));
  for (int i = 0; i < 3; i++) launch = both(launch, data(6, &vectors[i], sizeof *vectors));
  submit(a, nested(2, both(launch, data(6, &a->count, sizeof a->count))));
  submit(a, both(number(1, SUMMED), copy_command(data(3, "", 0), number(1, vectors[2]), size)));
}

// Takes a Reply. Returns 1 once the sum has come and is right, and -1 after an error.
static inline int adder_hear(const struct adder *a, const uint8_t *bytes, size_t size) {
  const struct field reply = {bytes, size}, completion = field_of(reply, 1);
  const struct field error = field_of(field_of(completion, 2), 2), sums = field_of(completion, 6);
  const uint64_t id = field_of(completion, 1).number;
  if (error.bytes) {
    fprintf(stderr, "%.*s\n", (int)error.number, (const char *)error.bytes);
    return -1;
  }
  if (id == ALLOCATED) adder_run(a, field_of(completion, 5).number);
  if (id != SUMMED) return 0;
  for (uint32_t i = 0; i < a->count; i++) {
    const uint32_t sum = 2 * i + a->count;
    if (sums.number != sizeof sum * a->count || memcmp(sums.bytes + sizeof sum * i, &sum, sizeof sum)) return -1;
  }
  return 1;
}

#endif
