-- usage: lua health.lua CHECK, with a Lua table on standard input. Runs CHECK as Argo CD does: on `obj`, in Lua 5.1,
-- with no string library.
local object = assert(loadstring("return " .. io.read("*a")))()
local check = assert(loadfile(arg[1]))
setfenv(check, { obj = object, ipairs = ipairs, pairs = pairs, table = table })
getmetatable("").__index = nil
local health = check()
io.write(health.status, "\n", health.message)
