-- Goes through the language and its libraries, files included, printing all that it finds.
local seed = 7
local function random(limit)
  seed = (seed * 1103515245 + 12345) % 2147483648
  return seed // 256 % limit + 1
end

local function primes(limit)
  return coroutine.wrap(function()
    local composite = {}
    for n = 2, limit do
      if not composite[n] then
        coroutine.yield(n)
        for multiple = n * n, limit, n do composite[multiple] = true end
      end
    end
  end)
end
local sum = 0
for prime in primes(50000) do sum = sum + prime end
print("primes", sum)

local function tree(depth) return depth == 0 and {} or { tree(depth - 1), tree(depth - 1) } end
local function nodes(t) return t[1] and 1 + nodes(t[1]) + nodes(t[2]) or 1 end
for _, mode in ipairs { "generational", "incremental" } do
  collectgarbage(mode)
  for depth = 4, 12, 4 do print(mode, depth, nodes(tree(depth))) end
end

for i = 1, 40 do
  print(("%3d %.10g %.10g %12.6f %e"):format(i, math.sin(i), math.log(i), i ^ 0.5, math.exp(i)))
end
print(math.maxinteger + 1, 7 // 0.0, 2 ^ 53, 0x7p-1, tonumber("1e-3"), -7 % 3, 1 << 63)
print(utf8.len("größe"), utf8.char(0x1F41F), ("a,b;c"):gsub("%p", "<%0>"))
print(os.date("!%Y-%m-%d %A %j", 1e9), pcall(error, "raised", 0))
print(load(string.dump(function(x) return x * 2 end))(21), select(2, load("x = = 1", "=chunk")))
do
  local _ <close> = setmetatable({}, { __close = function() print("closed") end })
end

local words = assert(io.open("words, größe.txt", "w"))
for _ = 1, 30000 do
  words:write(string.char(96 + random(9), 96 + random(9)):rep(random(9)), "\n")
end
words:close()
local counts, order = {}, {}
for word in io.lines("words, größe.txt") do
  if not counts[word] then order[#order + 1] = word end
  counts[word] = (counts[word] or 0) + 1
end
table.sort(order)
for _, word in ipairs(order) do print(word, counts[word]) end

local records = assert(io.open("records", "w+b"))
for i = 1, 500 do
  records:seek("set", random(60000) * 16)
  records:write(string.pack("<i8d", i, i / 3))
end
print("size", records:seek("end"))
records:seek("set")
for record in records:lines(16) do
  local number, third = string.unpack("<i8d", record)
  if number ~= 0 then print(number, third) end
end
records:close()
print(os.rename("records", "kept"), os.remove("kept"), io.open("kept"))

local module = assert(io.open("made.lua", "a"))
module:write("return { answer = 42 }"):close()
print(require("made").answer)
