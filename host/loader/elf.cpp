#include "loader/elf.hpp"

#include <elf.h>
#include <fmt/format.h>

#include <cstring>
#include <stdexcept>

/// The running program's own ELF header, by courtesy of the linker.
extern "C" const Elf64_Ehdr __ehdr_start;  // NOLINT(bugprone-reserved-identifier,readability-identifier-naming)

namespace molt::host {
namespace {

std::string_view part_of(std::string_view file, std::uint64_t offset, std::uint64_t size) {
  if (offset > file.size() || size > file.size() - offset)
    throw std::runtime_error("the file is truncated; is it still being written?");
  return file.substr(offset, size);
}

template <class T>
std::vector<T> table_in(std::string_view bytes) {
  std::vector<T> entries(bytes.size() / sizeof(T));
  if (!entries.empty()) std::memcpy(entries.data(), bytes.data(), entries.size() * sizeof(T));
  return entries;
}

std::string_view string_in(std::string_view strings, std::uint64_t offset) {
  const std::string_view rest = strings.substr(std::min<std::uint64_t>(offset, strings.size()));
  return rest.substr(0, rest.find('\0'));
}

std::string build_id_in(std::string_view notes) {
  const auto padded = [](std::uint64_t size) { return (size + 3) & ~std::uint64_t{3}; };
  while (notes.size() >= sizeof(Elf64_Nhdr)) {
    const Elf64_Nhdr note = table_in<Elf64_Nhdr>(notes.substr(0, sizeof note)).front();
    const std::uint64_t start = sizeof note + padded(note.n_namesz);
    if (note.n_type == NT_GNU_BUILD_ID)
      return fmt::format("{:02x}", fmt::join(table_in<std::uint8_t>(part_of(notes, start, note.n_descsz)), ""));
    notes.remove_prefix(std::min<std::uint64_t>(notes.size(), start + padded(note.n_descsz)));
  }
  return {};
}

}  // namespace

ElfFacts read_elf(std::string_view file) {
  if (file.empty()) throw std::runtime_error("the file is empty; is it still being written?");
  if (!file.starts_with(ELFMAG)) throw std::runtime_error("it is not an ELF file; a module is a shared library");
  const Elf64_Ehdr header = table_in<Elf64_Ehdr>(part_of(file, 0, sizeof header)).front();
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != __ehdr_start.e_machine)
    throw std::runtime_error("it was built for another kind of machine");
  if (header.e_type != ET_DYN) throw std::runtime_error("it is not a shared library; link it with -shared");

  ElfFacts facts;
  bool has_tls = false;
  for (const auto& segment : table_in<Elf64_Phdr>(part_of(file, header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr)))) {
    const std::string_view bytes = part_of(file, segment.p_offset, segment.p_filesz);
    if (segment.p_type == PT_NOTE && facts.build_id.empty()) facts.build_id = build_id_in(bytes);
    has_tls |= segment.p_type == PT_TLS;
  }

  const auto sections = table_in<Elf64_Shdr>(part_of(file, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr)));
  for (const Elf64_Shdr& section : sections) {
    if ((section.sh_type != SHT_DYNSYM && section.sh_type != SHT_DYNAMIC) || section.sh_link >= sections.size())
      continue;
    const std::string_view bytes = part_of(file, section.sh_offset, section.sh_size);
    const std::string_view strings =
        part_of(file, sections[section.sh_link].sh_offset, sections[section.sh_link].sh_size);
    if (section.sh_type == SHT_DYNSYM) {
      for (const auto& symbol : table_in<Elf64_Sym>(bytes)) {
        if (symbol.st_shndx == SHN_UNDEF) {
          facts.imports.emplace_back(string_in(strings, symbol.st_name));
        } else if (ELF64_ST_BIND(symbol.st_info) == STB_GNU_UNIQUE) {
          facts.unique_symbols.emplace_back(string_in(strings, symbol.st_name));
        }
      }
      continue;
    }
    for (const auto& entry : table_in<Elf64_Dyn>(bytes)) {
      const bool is_path = entry.d_tag == DT_RUNPATH || entry.d_tag == DT_RPATH || entry.d_tag == DT_NEEDED;
      facts.uses_origin |= is_path && string_in(strings, entry.d_un.d_val).find("ORIGIN") != std::string_view::npos;
      if (entry.d_tag == DT_NEEDED) facts.needed.emplace_back(string_in(strings, entry.d_un.d_val));
      facts.has_static_tls |= has_tls && entry.d_tag == DT_FLAGS && (entry.d_un.d_val & DF_STATIC_TLS) != 0;
      facts.is_nodelete |= entry.d_tag == DT_FLAGS_1 && (entry.d_un.d_val & DF_1_NODELETE) != 0;
    }
  }
  return facts;
}

}  // namespace molt::host
