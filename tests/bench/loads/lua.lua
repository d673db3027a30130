-- Text handling, sorting with callbacks, the compiler, coroutines, errors, libm and the collector.
local text = assert(io.open(arg[1])):read(160000)

local counts, words = {}, {}
for word in text:gmatch("[%a_][%w_]*") do counts[word] = (counts[word] or 0) + 1 end
for word in pairs(counts) do words[#words + 1] = word end
table.sort(words, function(a, b)
  if counts[a] ~= counts[b] then return counts[a] > counts[b] end
  return a < b
end)
local marked = text:gsub("%u%l+", function(word) return ("<%s:%d>"):format(word:upper(), #word) end)

local function tree(depth) return depth == 0 and {} or { tree(depth - 1), tree(depth - 1) } end
local function walk(node)
  coroutine.yield(node)
  for _, child in ipairs(node) do walk(child) end
end
local nodes = 0
for _ = 1, 6 do
  for _ in coroutine.wrap(function() walk(tree(10)) end) do nodes = nodes + 1 end
end

local sum, failures = 0, 0
for i = 1, 1500 do
  local formula = ("local x = ... if x %% 7 == 0 then error('no') end return math.sin(x) * %f + x ^ 0.3"):format(i / 3)
  local ok, value = pcall(load(formula), i)
  if ok then sum = sum + value else failures = failures + 1 end
end

local Vector = {}
Vector.__add = function(a, b) return setmetatable({ x = a.x + b.x, y = a.y + b.y }, Vector) end
local position = setmetatable({ x = 0, y = 0 }, Vector)
for i = 1, 12000 do position = position + { x = math.cos(i), y = math.log(i) // 1 } end

print(words[1], #marked, nodes, sum, failures, position.x)
