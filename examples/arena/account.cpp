// One account, as an entity. There is no code for loading or saving: each answer leaves once the state is on disk.
#include "messages.hpp"

namespace arena {
namespace {

struct AccountEntity : molt::Service {
  Account state;

  Account on(GetAccount /*message*/) const { return state; }

  Account on(const Register& wanted) {
    if (state.hash.empty()) state = wanted.account;
    return state;
  }

  void on(SetScore score) { state.points = score.points; }
};

}  // namespace

MOLT_MODULE(arena_account, AccountEntity, GetAccount, Register, SetScore)

}  // namespace arena
