#include "core/service_table.hpp"

#include <sys/mman.h>

#include "base/prefault.hpp"

namespace molt::host {
namespace {

constexpr ServiceId index_of(ServiceId id) { return id % (1U << ServiceTable::index_bits); }

/// glibc grows a thread's heap a page at a time, with a system call and a fault for each. This has it take one step.
void grow_heap(std::size_t size) {
  const auto room = std::make_unique_for_overwrite<char[]>(size);
  prefault(room.get(), size);
}

}  // namespace

ServiceTable::~ServiceTable() {
  for (const auto& block : blocks_) delete block.load();
  for (const Dormant& dormant : dormant_) ::operator delete(dormant.block, std::align_val_t{alignof(Block)});
}

void ServiceTable::add_block() {
  void* memory = ::operator new(sizeof(Block), std::align_val_t{alignof(Block)});
  prefault(memory, sizeof(Block));
  blocks_[used_ / block_size].store(new (memory) Block, std::memory_order_release);
  constexpr std::size_t small_instance = 256;
  if (used_ >= block_size) grow_heap(block_size * small_instance);
}

void ServiceTable::trim() {
  std::unique_lock lock(lock_);
  std::vector<ServiceId> unused = std::exchange(free_, {});  // so that no launch takes one of them meanwhile
  lock.unlock();
  // The lowest are taken first, so that the next trim finds the high blocks empty.
  std::ranges::sort(unused, std::greater(), index_of);
  std::vector<ServiceId> kept;
  std::vector<Dormant> dormant;
  for (auto first = unused.begin(); first != unused.end();) {
    const std::size_t number = index_of(*first) / block_size;
    const auto end =
        std::find_if(first, unused.end(), [&](ServiceId id) { return index_of(id) / block_size != number; });
    Block* block = blocks_[number].load();
    if (end - first == block_size && make_dormant(*block, number)) {
      const ServiceId most_used = *std::max_element(first, end);
      dormant.push_back({block, most_used - (most_used % block_size)});
    } else {
      kept.insert(kept.end(), first, end);
    }
    first = end;
  }
  lock.lock();
  kept.insert(kept.end(), free_.begin(), free_.end());
  free_.swap(kept);
  dormant_.insert(dormant_.end(), dormant.begin(), dormant.end());
  lock.unlock();
}

bool ServiceTable::make_dormant(Block& block, std::size_t number) {
  blocks_[number].store(nullptr);
  for (Service& service : block) service.mailbox().lock();
  if (madvise(&block, sizeof block, MADV_DONTNEED) == 0) return true;
  for (Service& service : block) service.mailbox().unlock();  // the process has locked its memory
  blocks_[number].store(&block);
  return false;
}

// No constructor can run here, since an old sender may be holding a mailbox's lock. So the mailboxes stay as they are,
// until each is opened, and all else is copied from a blank service.
void ServiceTable::wake_block() {
  const auto [block, first_id] = dormant_.back();
  dormant_.pop_back();
  Service blank;
  const auto* bytes = reinterpret_cast<const char*>(&blank);
  const auto mailbox_begin = static_cast<std::size_t>(reinterpret_cast<const char*>(&blank.mailbox()) - bytes);
  const std::size_t mailbox_end = mailbox_begin + sizeof(Mailbox);
  prefault(block, sizeof *block);
  for (std::size_t i = block_size; i-- > 0;) {
    auto* service = reinterpret_cast<char*>(block) + (i * sizeof(Service));
    std::memcpy(service, bytes, mailbox_begin);
    std::memcpy(service + mailbox_end, bytes + mailbox_end, sizeof(Service) - mailbox_end);
    free_.push_back(first_id + i);
  }
  blocks_[index_of(first_id) / block_size].store(block, std::memory_order_release);
}

}  // namespace molt::host
