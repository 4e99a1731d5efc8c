: "${PARAMETER_GROUP:?name the {kind} parameter group; a default group cannot be changed}"
# The undo reads the group's own values from this file. Keep it.
saved="vacsim-undo-$PARAMETER_GROUP-{id}.tsv"
if [ ! -f "$saved" ]; then
  before=$(aws rds describe-{db}-parameters --{db}-parameter-group-name "$PARAMETER_GROUP" --source user \
    --query 'Parameters[].[ParameterName,ParameterValue]' --output text)
  printf '%s\n' "$before" >"$saved"
fi
set --
{changes}
aws rds modify-{db}-parameter-group --{db}-parameter-group-name "$PARAMETER_GROUP" --parameters "$@"
