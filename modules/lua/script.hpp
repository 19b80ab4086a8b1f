#pragma once

#include "fibers.hpp"

namespace molt::lua {

/// One service: a Lua state in which the script's top level has run, and the handlers and hooks that it has set.
class Script {
 public:
  /// What the registry holds, at the addresses of these names.
  static constexpr char config_key[] = "config";
  static constexpr char state_key[] = "state";
  /// The second argument of molt.state, and the fields that the first one had.
  static constexpr char versions_key[] = "versions";
  static constexpr char state_fields_key[] = "state fields";
  /// The fields that molt.config was given, with their defaults.
  static constexpr char config_defaults_key[] = "config defaults";

  /// How far the top level has got. Only one that is written for skynet alone is `acting`, and not `declaring`.
  enum class Stage : std::uint8_t { blank, declaring, acting, loaded };

  struct Handler {
    std::string name;
    int function = LUA_NOREF;
    /// Pushes its arguments, and gives their number. Null for a message as a table.
    int (*unpack)(lua_State*, const molt_message&, Fiber&) = nullptr;
  };

  Script();
  Script(const Script&) = delete;
  Script& operator=(const Script&) = delete;
  ~Script();

  static Script& of(lua_State* lua) noexcept { return **static_cast<Script**>(lua_getextraspace(lua)); }

  /// These throw the cause of a failure. The top level runs in restore(), or else when it is first needed: as a rule
  /// at the start, where a signal can reach it.
  void init(Link given, std::string_view config);
  void restore(Link given, std::string_view config, std::uint32_t version, std::string_view state);
  void save(std::uint32_t version, const molt_sink* out);
  /// Runs the top level with no node, and gives the module's schema.
  std::string describe();
  molt_load dispatch(const molt_message& message) noexcept;

  [[nodiscard]] Stage stage() const noexcept { return stage_; }
  [[nodiscard]] bool can_use_node() const noexcept { return stage_ != Stage::declaring && link.host != nullptr; }
  [[nodiscard]] std::size_t max_message() const noexcept { return fibers.max_message; }
  /// Takes the function at the top of the stack.
  void add_handler(lua_State* lua, Handler handler);
  /// Likewise, for the message of this kind, such as MOLT_START.
  void set_hook(lua_State* lua, std::uint32_t kind);
  /// Takes the defaults and the options at the top of the stack, and leaves the state there.
  void declare_state(lua_State* lua);

  Link link;
  Interpreter interpreter;
  Fibers fibers{interpreter, link};
  /// It has `require "skynet"`, whose services take messages while they start.
  bool starts_like_skynet = false;
  /// False once a yield has been refused, as it is while the service stops.
  bool takes_own_calls = true;
  std::int64_t last_session = 0;
  std::uint64_t build_number = 0;

 private:
  void load();
  void push_config(std::string_view config);
  int push_arguments();
  void push_image_function(lua_State* lua, const char* name);
  void handle(const molt_message& message);
  void run_hook(const molt_message& message);

  Stage stage_ = Stage::blank;
  std::unordered_map<std::uint64_t, Handler> handlers_;
  /// By kind, from MOLT_START.
  std::array<int, 5> hooks_{LUA_NOREF, LUA_NOREF, LUA_NOREF, LUA_NOREF, LUA_NOREF};
  /// While it is restoring, until molt.state has taken it.
  std::optional<std::pair<std::uint32_t, std::string_view>> image_;
};

/// The hooks' names, in the order of their kinds.
inline constexpr std::array hook_names{"start", "stop", "suspend", "resume", "reconfigure"};
/// A call that a service makes to itself, to go to the back of its mailbox.
inline constexpr const char* yield_message = "molt.detail.Yield";

}  // namespace molt::lua
