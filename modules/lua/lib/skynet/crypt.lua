-- Digests, DES, encodings, and the key exchange of skynet's login protocol.
local native = require "molt.detail.crypt"

local crypt = { hmac_sha1 = native.hmac_sha1, base64encode = native.base64_encode }

crypt.padding = { iso7816_4 = 0, pkcs7 = 1 }

function crypt.sha1(text) return native.digest("SHA1", text) end

function crypt.randomkey()
  local key = native.random_key()
  return key ~= ("\0"):rep(8) and key or crypt.randomkey()
end

function crypt.hexencode(text)
  return (string.gsub(text, ".", function(byte) return ("%02x"):format(byte:byte()) end))
end

function crypt.hexdecode(text)
  if #text % 2 ~= 0 or text:find "%X" then error("Invalid hex text", 2) end
  return (text:gsub("..", function(digits) return string.char(tonumber(digits, 16)) end))
end

-- Line breaks and the like are skipped, and the padding may be left out.
function crypt.base64decode(text)
  local digits, rest = string.gsub(text, "[^%w+/=]", ""):match "^([^=]*)=?=?(.*)$"
  if rest ~= "" or #digits % 4 == 1 then error("Invalid base64 text", 2) end
  return native.base64_decode(digits .. ("="):rep(-#digits % 4)):sub(1, #digits * 3 // 4)
end

function crypt.xor_str(text, key)
  if #key == 0 then error("Can't xor empty string", 2) end
  return (text:gsub("()(.)", function(at, byte) return string.char(byte:byte() ~ key:byte((at - 1) % #key + 1)) end))
end

local function is_pkcs7(padding)
  if padding == nil or padding == crypt.padding.iso7816_4 then return false end
  return padding == crypt.padding.pkcs7 or error("Invalid padding mode", 3)
end

function crypt.desencode(key, text, padding)
  local count = 8 - #tostring(text) % 8
  local filler = is_pkcs7(padding) and string.char(count):rep(count) or "\x80" .. ("\0"):rep(count - 1)
  return native.des(key, text .. filler, true)
end

function crypt.desdecode(key, secret, padding)
  if #secret == 0 or #secret % 8 ~= 0 then error(("Invalid des crypt text length %d"):format(#secret), 2) end
  local text = native.des(key, secret, false)
  local last, count = text:sub(-8), text:byte(-1)
  if not is_pkcs7(padding) then
    count = #(last:match "\x80\0*$" or "")
  elseif last:sub(-count) ~= string.char(count):rep(count) then
    count = 0
  end
  if count == 0 then error("Invalid des crypt text", 2) end
  return text:sub(1, -count - 1)
end

local function number_of(key)
  if #key ~= 8 then error(("Invalid uint64: it has %d bytes"):format(#key), 3) end
  return (string.unpack("<i8", key))
end

local function power(base, exponent)
  if base == 0 or exponent == 0 then error("Can't be 0", 3) end
  return string.pack("<i8", native.power(base, exponent))
end

local generator = 5

function crypt.dhexchange(secret) return (power(generator, number_of(secret))) end

function crypt.dhsecret(public, secret) return (power(number_of(public), number_of(secret))) end

function crypt.hmac64_md5(first, second)
  local both = string.pack("<i8i8", number_of(first), number_of(second))
  local low, high = string.unpack("<i8i8", native.digest("MD5", both:rep(3)))
  return string.pack("<i8", low ~ high)
end

return require("molt.detail.missing")(crypt, "skynet.crypt", "hashkey hmac64 hmac_hash")
