: "${PARAMETER_GROUP:?name the {kind} parameter group}"
saved="vacsim-undo-$PARAMETER_GROUP-{id}.tsv"
{need_saved}
# A value that the group had of its own comes back, a formula too. Any other is reset to the service's default.
own= reset=
restore() {
  value=$(awk -F '\t' -v name="$1" '$1 == name { print $2 }' "$saved")
  entry="\"ParameterName\":\"$1\",\"ApplyMethod\":\"$2\""
  if [ -n "$value" ]; then own="$own,{$entry,\"ParameterValue\":\"$value\"}"; else reset="$reset,{$entry}"; fi
}
{changes}
[ -z "$reset" ] ||
  aws rds reset-{db}-parameter-group --{db}-parameter-group-name "$PARAMETER_GROUP" --parameters "[${reset#,}]"
[ -z "$own" ] ||
  aws rds modify-{db}-parameter-group --{db}-parameter-group-name "$PARAMETER_GROUP" --parameters "[${own#,}]"
rm "$saved"
