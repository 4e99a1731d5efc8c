# The undo reads the flags from this file. Keep it.
[ -f "$saved" ] || printf '%s\n' "$flags" >"$saved"
flag() { edit --arg name "$1" --arg value "$2" '.[$name] = $value'; }
{changes}
patch
