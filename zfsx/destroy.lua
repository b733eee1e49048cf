-- Destroys each tree whole, or refuses it whole. The arguments are a verb, "check" or "destroy", and then three for
-- each dataset or snapshot: its name, "#" and its GUID, and "=" and its own owner tag or else nothing. The answer has
-- an entry for the top of each tree: "ok", or a reason and the name that it is about.
local argv = (...)["argv"]
local listed, answer, gone = {}, {}, {}
for i = 2, #argv, 3 do
	listed[argv[i]] = { guid = argv[i + 1], owner = argv[i + 2] }
end

local function top_of(name)
	local parent = string.match(name, "^(.*)[/@]")
	return parent and listed[parent] and top_of(parent) or name
end

local function is_as_listed(name)
	local owner, source = zfs.get_prop(name, "sledctl:owner")
	local guid = zfs.get_prop(name, "guid")
	return listed[name].guid == "#" .. guid and listed[name].owner == (source == name and "=" .. owner or "")
end

-- Adds name to order, after all that rests on it, or returns why not.
local function plan(name, top, order, seen)
	if seen[name] or gone[name] then return end
	seen[name] = true
	if not listed[name] then return "unlisted " .. name end
	if not is_as_listed(name) then return "changed " .. name end
	local resting = {}
	if string.find(name, "@") then
		if zfs.get_prop(name, "userrefs") > 0 then return "held " .. name end
		for clone in zfs.list.clones(name) do
			if not gone[clone] and not (listed[clone] and top_of(clone) == top) then return "clone " .. clone end
			resting[#resting + 1] = clone
		end
	else
		for child in zfs.list.children(name) do resting[#resting + 1] = child end
		for snapshot in zfs.list.snapshots(name) do resting[#resting + 1] = snapshot end
	end
	for _, other in ipairs(resting) do
		local refusal = plan(other, top, order, seen)
		if refusal then return refusal end
	end
	order[#order + 1] = name
end

local function destroy(top)
	if not zfs.exists(top) then return "missing " .. top end
	local order = {}
	local refusal = plan(top, top, order, {})
	if refusal then return refusal end
	for _, name in ipairs(order) do
		local errno = argv[1] == "destroy" and zfs.sync.destroy(name) or 0
		if errno ~= 0 then return errno .. " " .. name end
		gone[name] = true
	end
	return "ok"
end

-- A tree may have to wait for its clones in another to go.
repeat
	local progress = false
	for i = 2, #argv, 3 do
		local name = argv[i]
		if top_of(name) == name and (not answer[name] or string.find(answer[name], "^clone ")) then
			answer[name] = destroy(name)
			progress = progress or answer[name] == "ok"
		end
	end
until not progress
return answer
