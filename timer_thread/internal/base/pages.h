// Not public. The memory of the pool and of IdleTracker: a mapping whose addresses stay valid after
// its pages are given back to the system. It counts the pages that are resident.

#ifndef TIMER_THREAD_INTERNAL_BASE_PAGES_H_
#define TIMER_THREAD_INTERNAL_BASE_PAGES_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

namespace timer_thread::internal {

// Any thread may call any method, but Use and Release must not overlap on the same page.
class Pages {
 public:
  // Null if there is no memory. The bytes read as zero.
  static std::unique_ptr<Pages> Map(size_t bytes);

  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages();

  std::byte* data() const { return data_; }
  size_t size() const { return pages_ * page_size_; }

  // Says that [first, last) is about to be written.
  void Use(const void* first, const void* last);

  // Gives back the whole pages within [first, last). Afterwards each byte is zero or unchanged.
  void Release(const void* first, const void* last);

  size_t resident_bytes() const;

 private:
  explicit Pages(size_t bytes);

  size_t OffsetOf(const void* address) const;
  size_t words() const { return (pages_ + 63) / 64; }

  const size_t page_size_;
  const size_t pages_;
  std::byte* data_ = nullptr;
  // A bit for each page. It is only for statistics, so it need not be the Atomic of platform.h.
  const std::unique_ptr<std::atomic<uint64_t>[]> resident_;
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_BASE_PAGES_H_
