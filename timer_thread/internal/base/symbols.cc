// The symbol table is read here because neither library call will do. dladdr takes the loader's
// lock and sees only exported symbols, which a lambda's are not. absl::Symbolize leaves out
// template arguments, which are the answer.

#include "timer_thread/internal/base/symbols.h"

#ifdef __linux__

#include <cxxabi.h>
#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cinttypes>
#include <climits>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <optional>
#include <string_view>

namespace timer_thread::internal {
namespace {

// Not stdio, whose list of open files has a lock.
class ReadOnlyFile {
 public:
  explicit ReadOnlyFile(const char* path) : fd_(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {}
  ReadOnlyFile(const ReadOnlyFile&) = delete;
  ReadOnlyFile& operator=(const ReadOnlyFile&) = delete;
  ~ReadOnlyFile() {
    if (fd_ >= 0) close(fd_);
  }

  // Up to `size` bytes. None at the end of the file, or after an error.
  std::string Read(uint64_t offset, size_t size) const {
    std::string bytes(size, '\0');
    const ssize_t got = pread(fd_, bytes.data(), size, static_cast<off_t>(offset));
    bytes.resize(static_cast<size_t>(std::max<ssize_t>(got, 0)));
    return bytes;
  }

  // The first that `matches` of `count` records, which start at `offset`.
  template <class Record, class Predicate>
  std::optional<Record> Find(uint64_t offset, uint64_t count, Predicate matches) const {
    constexpr uint64_t kBatch = 2048;
    for (uint64_t done = 0; done < count; done += kBatch) {
      const size_t size = static_cast<size_t>(std::min(kBatch, count - done)) * sizeof(Record);
      const std::string bytes = Read(offset + done * sizeof(Record), size);
      if (bytes.size() != size) break;
      for (size_t at = 0; at < size; at += sizeof(Record)) {
        Record record;
        std::memcpy(&record, &bytes[at], sizeof(record));
        if (matches(record)) return record;
      }
    }
    return std::nullopt;
  }

  template <class Record>
  std::optional<Record> At(uint64_t offset) const {
    return Find<Record>(offset, 1, [](const Record&) { return true; });
  }

 private:
  const int fd_;
};

struct PlaceInFile {
  std::string path;
  uint64_t offset;
};

// The running program can still be opened by this path after an upgrade has replaced its file.
std::string OpenablePath(const std::string& mapped_path) {
  constexpr const char* kProgram = "/proc/self/exe";
  std::array<char, PATH_MAX> target = {};
  const bool is_program =
      readlink(kProgram, target.data(), target.size() - 1) > 0 && mapped_path == target.data();
  return is_program ? kProgram : mapped_path;
}

std::optional<PlaceInFile> FindMappedCode(uint64_t address) {
  const ReadOnlyFile maps("/proc/self/maps");
  std::string unread;
  for (uint64_t position = 0;;) {
    const size_t newline = unread.find('\n');
    if (newline == std::string::npos) {
      const std::string more = maps.Read(position, 4096);
      if (more.empty()) return std::nullopt;
      position += more.size();
      unread += more;
      continue;
    }
    const std::string line = unread.substr(0, newline);
    unread.erase(0, newline + 1);
    uint64_t begin = 0, end = 0, offset = 0;
    const int fields =
        std::sscanf(line.c_str(), "%" SCNx64 "-%" SCNx64 " %*s %" SCNx64, &begin, &end, &offset);
    if (fields != 3 || address < begin || address >= end) continue;
    const size_t path = line.find('/');
    if (path == std::string::npos) return std::nullopt;
    return PlaceInFile{OpenablePath(line.substr(path)), offset + (address - begin)};
  }
}

std::string FunctionSymbolAt(const PlaceInFile& place) {
  using Header = ElfW(Ehdr);
  using Segment = ElfW(Phdr);
  using Section = ElfW(Shdr);
  using Symbol = ElfW(Sym);
  constexpr size_t kLongestSymbol = 16384;

  const ReadOnlyFile file(place.path.c_str());
  const auto header = file.At<Header>(0);
  if (!header || std::memcmp(header->e_ident, ELFMAG, SELFMAG) != 0) return "";
  const auto segment = file.Find<Segment>(header->e_phoff, header->e_phnum, [&](const Segment& s) {
    return s.p_type == PT_LOAD && place.offset - s.p_offset < s.p_filesz;
  });
  if (!segment) return "";
  const uint64_t value = segment->p_vaddr + (place.offset - segment->p_offset);

  // A stripped file keeps only the second table.
  for (const uint32_t type : {uint32_t{SHT_SYMTAB}, uint32_t{SHT_DYNSYM}}) {
    const auto table = file.Find<Section>(header->e_shoff, header->e_shnum,
                                          [&](const Section& s) { return s.sh_type == type; });
    if (!table) continue;
    const auto names = file.At<Section>(header->e_shoff + table->sh_link * sizeof(Section));
    const auto symbol =
        file.Find<Symbol>(table->sh_offset, table->sh_size / sizeof(Symbol), [&](const Symbol& s) {
          return s.st_value == value && ELF32_ST_TYPE(s.st_info) == STT_FUNC;
        });
    if (!names || !symbol) continue;
    const std::string bytes = file.Read(names->sh_offset + symbol->st_name, kLongestSymbol);
    return bytes.substr(0, bytes.find('\0'));
  }
  return "";
}

std::string Demangled(const std::string& symbol) {
  if (symbol.compare(0, 2, "_Z") != 0) return symbol;  // Or the C function `f` would be "float".
  const std::unique_ptr<char, void (*)(void*)> text(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  return text != nullptr ? text.get() : symbol;
}

// What lies between the first `before` and the last `after`; empty if either is missing. Counting
// brackets would go wrong on a lambda inside operator<.
std::string_view Between(std::string_view text, std::string_view before, std::string_view after) {
  const size_t begin = text.find(before);
  if (begin == std::string_view::npos) return {};
  text.remove_prefix(begin + before.size());
  const size_t end = text.rfind(after);
  return end == std::string_view::npos ? std::string_view() : text.substr(0, end);
}

// TYPE, if `function` has one of these forms; otherwise `function`.
//   void absl::...::LocalInvoker<false, void, TYPE&, parameters>(absl::...)
//   std::_Function_handler<void (parameters), TYPE>::_M_invoke(...)
std::string_view InvokedType(std::string_view function) {
  std::string_view type =
      Between(Between(function, "::internal_any_invocable::", ">(absl::"), ", void, ", "&");
  if (!type.empty() && type.back() == '*') return function;  // The & was inside `int (*&)()`.
  if (type.empty()) {
    type = Between(Between(function, "std::_Function_handler<", "_M_invoke("), "), ", ">::");
  }
  return type.empty() ? function : type.substr(0, type.find_last_not_of(' ') + 1);
}

}  // namespace

std::string NameOfCode(const void* code) {
  if (code == nullptr) return "";
  const std::optional<PlaceInFile> place = FindMappedCode(reinterpret_cast<uintptr_t>(code));
  return place ? std::string(InvokedType(Demangled(FunctionSymbolAt(*place)))) : "";
}

}  // namespace timer_thread::internal

#else

namespace timer_thread::internal {

std::string NameOfCode(const void* /*code*/) { return ""; }

}  // namespace timer_thread::internal

#endif
