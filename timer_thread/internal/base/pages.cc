#include "timer_thread/internal/base/pages.h"

#include <cassert>
#include <new>

#include "absl/numeric/bits.h"
#include "timer_thread/internal/base/system_pages.h"

namespace timer_thread::internal {

Pages::Pages(size_t bytes)
    : page_size_(PageSize()),
      pages_((bytes + page_size_ - 1) / page_size_),
      resident_(new (std::nothrow) std::atomic<uint64_t>[words()]()) {}

std::unique_ptr<Pages> Pages::Map(size_t bytes) {
  std::unique_ptr<Pages> pages(new (std::nothrow) Pages(bytes));
  if (pages == nullptr || pages->resident_ == nullptr) return nullptr;
  std::byte* const data = pages->data_ = static_cast<std::byte*>(MapPages(pages->size()));
  if (data == nullptr) return nullptr;
  // After mlockall, a whole mapping is resident from the start, and cannot be given back.
  if (!DiscardPages(data, pages->page_size_)) pages->Use(data, data + pages->size());
  return pages;
}

Pages::~Pages() {
  if (data_ != nullptr) UnmapPages(data_, size());
}

size_t Pages::OffsetOf(const void* address) const {
  const auto offset = static_cast<size_t>(static_cast<const std::byte*>(address) - data_);
  assert(offset <= size());
  return offset;
}

void Pages::Use(const void* first, const void* last) {
  for (size_t page = OffsetOf(first) / page_size_; page * page_size_ < OffsetOf(last); ++page) {
    resident_[page / 64].fetch_or(uint64_t{1} << page % 64);
  }
}

void Pages::Release(const void* first, const void* last) {
  const size_t begin = (OffsetOf(first) + page_size_ - 1) / page_size_;
  const size_t end = OffsetOf(last) / page_size_;
  if (begin >= end || !DiscardPages(data_ + begin * page_size_, (end - begin) * page_size_)) return;
  for (size_t page = begin; page < end; ++page) {
    resident_[page / 64].fetch_and(~(uint64_t{1} << page % 64));
  }
}

size_t Pages::resident_bytes() const {
  size_t pages = 0;
  for (size_t word = 0; word < words(); ++word) {
    pages += static_cast<size_t>(absl::popcount(resident_[word].load()));
  }
  return pages * page_size_;
}

}  // namespace timer_thread::internal
