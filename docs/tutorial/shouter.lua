local molt = require "molt"

molt.on("Shout", function(shout)
  return molt.call(molt.entity("guest", shout.name), "Greet", { name = shout.name }):upper()
end)
