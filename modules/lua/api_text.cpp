// JSON, URLs and forms.
#include <molt/json.hpp>
#include <molt/net.hpp>

#include "codec.hpp"
#include "libraries.hpp"

namespace molt::lua {
namespace {

int encode_json(Call& call) {
  return call.give(detail::JsonWriter::of(Encoded(call.lua, 1, call.script.max_message()).bytes()));
}

int decode_json(Call& call) {
  push_decoded(call.lua, from_json<Value>(call.string(1)).encoded());
  return 1;
}

int encode_url(Call& call) { return call.give(url_encode(call.string(1))); }

int decode_form(Call& call) {
  push_decoded(call.lua, detail::encode(form_fields(call.string(1))));
  return 1;
}

}  // namespace

Functions text_functions() {
  static constexpr luaL_Reg all[] = {{"to_json", bind<encode_json>},
                                     {"from_json", bind<decode_json>},
                                     {"url_encode", bind<encode_url>},
                                     {"form_fields", bind<decode_form>}};
  return all;
}

}  // namespace molt::lua
