// A bounded map that forgets what was used longest ago.

#ifndef KERNELS_JIT_LRU_MAP_H_
#define KERNELS_JIT_LRU_MAP_H_

#include <cstdint>
#include <list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace tilepool {

// Not thread-safe.
template <typename Value>
class LruMap {
 public:
  // `capacity` bounds the sum of the entries' weights, but the newest entry always stays.
  explicit LruMap(int64_t capacity) : capacity_(capacity) {}

  // It takes effect at the next Insert.
  void set_capacity(int64_t capacity) { capacity_ = capacity; }

  // Counts as a use. The result is null, or valid until the next Insert.
  Value* Find(std::string_view key) {
    const auto found = index_.find(key);
    if (found == index_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found->second);
    return &found->second->value;
  }

  // Returns the values that it displaced, so that they can be destroyed outside a lock.
  std::vector<Value> Insert(std::string key, Value value, int64_t weight = 1) {
    std::vector<Value> displaced;
    if (const auto found = index_.find(key); found != index_.end()) {
      displaced.push_back(Remove(found->second));
    }
    while (weight_ + weight > capacity_ && !entries_.empty())
      displaced.push_back(Remove(--entries_.end()));
    entries_.push_front({.key = std::move(key), .value = std::move(value), .weight = weight});
    index_.emplace(entries_.front().key, entries_.begin());
    weight_ += weight;
    return displaced;
  }

 private:
  struct Entry {
    std::string key;
    Value value;
    int64_t weight;
  };
  using Position = std::list<Entry>::iterator;

  Value Remove(Position entry) {
    Value value = std::move(entry->value);
    weight_ -= entry->weight;
    index_.erase(entry->key);
    entries_.erase(entry);
    return value;
  }

  int64_t capacity_;
  int64_t weight_ = 0;
  std::list<Entry> entries_;  // The most recently used is first.
  absl::flat_hash_map<std::string_view, Position> index_;
};

}  // namespace tilepool

#endif  // KERNELS_JIT_LRU_MAP_H_
