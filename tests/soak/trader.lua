-- A plain service that makes one of the market's players pay, sell or bid.
local molt = require "molt"

local state = molt.state { listings = {} }

local function choose(trade)
  local listing = state.listings[trade.choice]
  if listing then return "bids", "Bid", { listing = listing, gold = trade.gold } end
  if trade.choice == 0 then return "sales", "Sell", { item = "sword", price = trade.gold, lasts = 500000000 } end
  return "payments", "Pay", { to = trade.other, gold = trade.gold }
end

molt.on("Trade", function(trade)
  local kind, name, fields = choose(trade)
  local ok, outcome = molt.try_call(molt.entity("player", trade.player), name, fields)
  if not ok then return { code = outcome.code } end
  if kind == "sales" then
    table.insert(state.listings, 1, outcome)
    state.listings[5] = nil
  end
  return { kind = kind }
end)
