// Everything that a user of pbricks needs.
#pragma once

#include "pbricks/bricks.hpp"
#include "pbricks/errors.hpp"
#include "pbricks/event.hpp"
#include "pbricks/fn.hpp"
#include "pbricks/for_each.hpp"
#include "pbricks/groups.hpp"
#include "pbricks/options.hpp"
#include "pbricks/parameters.hpp"
#include "pbricks/providers.hpp"
#include "pbricks/resident.hpp"
#include "pbricks/shape.hpp"
#include "pbricks/stream.hpp"
#include "pbricks/view.hpp"
