# Runs /tree/command, and hands back what has changed. The command may do as it likes to its .git,
# since the changes are read through a copy.
. /tree/checkout.sh
cp -R .git /scratch/git || exit
sh /tree/command
status=$?
export GIT_DIR=/scratch/git GIT_WORK_TREE=/scratch/repository
# The first line tells an empty patch from none.
cd /scratch/repository &&
  git add --all &&
  { echo patch && git diff-index --cached -p --binary --full-index "$start"; } >/scratch/changes &&
  mv /scratch/changes /scratch/artifact
exit $status
