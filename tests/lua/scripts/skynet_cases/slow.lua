local skynet = require "skynet"

local library
skynet.init(function() library.inits = library.inits + 1 end)
skynet.sleep(1)
library = { inits = 0 }
return library
