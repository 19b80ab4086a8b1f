-- What a line that begins with "/" does. Each gives an answer for whoever typed it, or nothing.
local commands = {}

function commands.help() return "commands: /name NAME, /who" end

function commands.name(room, connection, text)
  local wanted = text:match "^(%a[%w_]*)%s*$"
  if not wanted or #wanted > 20 or wanted:lower():find "^guest" then
    return "a name has up to 20 letters, digits and '_', and begins with a letter, but not with 'guest'"
  end
  for _, name in pairs(room.names) do
    if name:lower() == wanted:lower() then return "that name is taken" end
  end
  room.say(("* %s is now %s"):format(room.names[connection], wanted))
  room.names[connection] = wanted
end

function commands.who(room)
  local names = {}
  for _, name in pairs(room.names) do names[#names + 1] = name end
  table.sort(names)
  return "here: " .. table.concat(names, ", ")
end

return commands
