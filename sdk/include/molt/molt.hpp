// All that a module needs. docs/sdk.md is the guide.
#pragma once

#include <map>
#include <molt/module.hpp>
#include <set>
