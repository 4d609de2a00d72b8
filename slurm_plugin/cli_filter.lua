-- Puts swhen's forecast on `sbatch --test-only`, with no plugin in slurmctld.
--
-- Copy this beside slurm.conf on every node, and only then set CliFilterPlugins=lua. If you have a
-- cli_filter.lua already, keep this under another name, and end yours with:
--
--   pcall(dofile, "/etc/slurm/swhen.lua")
--
-- It changes no option and refuses no job. For a real submission it runs nothing. For a test it
-- runs `swhen note`, as the user, and says nothing if that is missing, fails or is late.

local COMMAND = "timeout --signal=KILL 3 swhen note"

local function accept()
	return slurm.SUCCESS
end

local function quoted(text)
	return "'" .. text:gsub("'", "'\\''") .. "'"
end

local function ask(options)
	local question = quoted(slurm.json_cli_options(options))
	local pipe = io.popen("exec </dev/null 2>/dev/null; " .. COMMAND .. " " .. question)
	local answer = pipe:read("*a")
	pipe:close()
	return answer
end

-- slurm.log_info would put "lua: " in front.
local function say(options, line)
	io.stderr:write(options["type"], ": ", line, "\n")
end

local has_spoken = false

local function annotate(options, component)
	if options["test-only"] ~= "set" then
		return
	end
	if component <= 0 then
		for line in ask(options):gmatch("swhen: [ -~]*") do
			say(options, line)
			has_spoken = true
		end
	elseif component == 1 and has_spoken then
		say(options, "swhen: that is for the first component alone; the whole job may wait longer")
	end
end

local site_pre_submit = slurm_cli_pre_submit or accept

function slurm_cli_pre_submit(options, component)
	local verdict = site_pre_submit(options, component)
	if verdict == slurm.SUCCESS then
		pcall(annotate, options, component)
	end
	return verdict
end

slurm_cli_setup_defaults = slurm_cli_setup_defaults or accept
slurm_cli_post_submit = slurm_cli_post_submit or accept
