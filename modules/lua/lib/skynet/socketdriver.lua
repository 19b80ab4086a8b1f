-- Libraries use this for one thing that skynet.socket lacks.
local driver = {}

-- Every connection of molt's has TCP_NODELAY.
function driver.nodelay() end

return require("molt.detail.missing")(driver, "skynet.socketdriver",
  "bind buffer clear close connect drop header info listen lsend pause pop push readall readline resolve send shutdown "
  .. "start str2p udp udp_address udp_connect udp_dial udp_listen udp_send unpack")
