// From what a player types to the key of an account.
#pragma once

#include <molt/error.hpp>

namespace arena {

struct Name {
  /// In Unicode's composed form, without spaces at its ends.
  std::string shown;
  /// The same for all names that differ only in case, in Unicode form, in spacing or in invisible characters. It is
  /// bad_name for one that cannot make an account.
  molt::Result<std::string> key;
  /// Where an account is that came from a plain record, and could not have `key`. Only the case of ASCII letters makes
  /// no difference to it, as it made none to those records.
  std::string exact_key;
};

/// Throws bad_name for what no account has ever been called.
Name read_name(std::string_view typed);

}  // namespace arena
