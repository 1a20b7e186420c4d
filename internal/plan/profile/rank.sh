# Runs one rank under perf, and reports on standard error: rank.sh MARK PROGRAM [ARGUMENT...]
#
# It travels on the launcher's command line, so hosts need neither Covey nor a shared folder. For
# that its comments are dropped and its lines joined: end every command with a semicolon. It replaces
# no descriptor and sets no variable of the program's, since launchers pass both.
covey_mark=$1; shift;
covey_say() {
	printf '\036%s %s %s %s %s\n' "$covey_mark"
		"${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-${PMIX_RANK:-${SLURM_PROCID:--}}}}"
		"${OMPI_COMM_WORLD_SIZE:-${PMI_SIZE:-${SLURM_STEP_NUM_TASKS:-0}}}" "$(uname -n)" "$*" >&2;
};
# The pause lets the launcher pass the message on before it ends the job.
covey_fail() { covey_say "$@"; sleep 1; exit 1; };
for covey_tool in perf awk; do command -v $covey_tool >/dev/null || covey_fail missing $covey_tool; done;
covey_dir=$(mktemp -d "${TMPDIR:-/tmp}/covey-profile.XXXXXX") || covey_fail folder "${TMPDIR:-/tmp}";
trap 'rm -rf "$covey_dir"' EXIT;
trap 'exit 143' HUP INT TERM;
# A launcher that ends a job may kill the rank's whole process group before those traps run.
setsid sh -c 'while [ -d "$1" ] && kill -0 $2; do sleep 2; done; rm -rf "$1"' sh "$covey_dir" $$ </dev/null >/dev/null 2>&1 &

# Open MPI also finds a program in the working folder.
if ! command -v "$1" >/dev/null && [ -x "./$1" ]; then covey_tool=./$1; shift; set -- "$covey_tool" "$@"; fi;

# Small buffers keep many ranks within one user's locked memory. Without --no-bpf-event, which old
# versions lack, perf lingers for a second.
covey_record() { perf record -q -N -B -m 16 -F 499 -o "$covey_dir/samples" $covey_flags "$@"; };
covey_works() { covey_flags=$*; covey_record -- true </dev/null >"$covey_dir/log" 2>&1; };
covey_works --no-bpf-event -e cpu-clock:u -e instructions:u || covey_works --no-bpf-event -e cpu-clock:u ||
	covey_works -e cpu-clock:u -e instructions:u || covey_works -e cpu-clock:u || {
	perf record -o "$covey_dir/samples" -e cpu-clock:u -- true </dev/null >"$covey_dir/log" 2>&1;
	covey_fail refused "$(cat /proc/sys/kernel/perf_event_paranoid 2>/dev/null || echo -)"
		"$(head -c 200 "$covey_dir/log" | tr '\n\036' '  ')";
};

# A rank's memory is the highest sum of the peaks of its processes that are alive together. Shell
# built-ins read them, outside perf, so that looking costs little and is not taken for work.
covey_add_children() {
	for covey_list in /proc/$1/task/*/children; do
		covey_children=; read covey_children <"$covey_list";
		for covey_child in $covey_children; do
			while read covey_key covey_kib covey_unit; do
				case $covey_key in
				VmHWM:) covey_sum=$((covey_sum + covey_kib));;
				HugetlbPages:) covey_sum=$((covey_sum + covey_kib)); break;;
				esac;
			done <"/proc/$covey_child/status";
			covey_add_children "$covey_child";
		done;
	done;
};
covey_watch() {
	covey_peak=0; covey_looks=0;
	while [ -d "$covey_dir" ] && [ ! -e "$covey_dir/run" ]; do
		covey_sum=0;
		read covey_shell <"$covey_dir/shell" && covey_add_children "$covey_shell";
		if [ $covey_sum -gt $covey_peak ]; then covey_peak=$covey_sum; echo $covey_peak >>"$covey_dir/peaks"; fi;
		covey_looks=$((covey_looks + 1));
		if [ $covey_looks -lt 40 ]; then sleep 0.025; else sleep 0.2; fi || sleep 1;
	done;
};
: >"$covey_dir/peaks";
covey_watch </dev/null >/dev/null 2>&1 &
# GNU time has the exact peak of the largest process, even if that comes after the last look.
covey_time=;
if env time -f %M -o /dev/null true </dev/null >/dev/null 2>&1; then covey_time=yes; fi;

# The inner shell undoes perf's change to PATH, and times the program without perf's own start.
covey_record -- ${covey_time:+env time -f %M -a -o "$covey_dir/peaks"} sh -c '
	covey_dir=$1; PATH=$2; shift 2;
	echo $$ >"$covey_dir/shell";
	read covey_start covey_idle </proc/uptime;
	(exec "$@"); covey_status=$?;
	read covey_end covey_idle </proc/uptime;
	echo $covey_status $covey_start $covey_end >"$covey_dir/run";
' sh "$covey_dir" "$PATH" "$@";
covey_perf=$?;
[ -s "$covey_dir/run" ] || covey_fail stopped $covey_perf;
read covey_status covey_times <"$covey_dir/run";
[ "$covey_status" = 0 ] || exit "$covey_status";

# A sample is a line of PERIOD EVENT: ADDRESS SYMBOL (FILE). A waiting rank spins in the libraries
# of MPI and its transports, and in the few calls that they make to yield, poll and read the clock.
covey_sums=$({
	DEBUGINFOD_URLS= perf script -i "$covey_dir/samples" --no-demangle --show-lost-events -F period,event,ip,sym,dso 2>"$covey_dir/log" &&
		echo end;
} </dev/null | awk '
	$0 == "end" { ended = 1; next; }
	/PERF_RECORD_LOST/ { lost += $NF; next; }
	{ samples++; file = $NF; sub(/.*[\/(]/, "", file); }
	file ~ /^(mca_|lib(mpi|mpich|mpifort|mpicxx|mpi_[a-z0-9_]*|mca_[a-z0-9_]*|open-pal|open-rte|pmix?|pmi2|uc[cmpst]|uc[ct]_[a-z0-9_]*|hcoll|fabric|[a-z0-9]*-fi|psm2|efa|ibverbs|mlx[45]|event_core|event_pthreads|event|hwloc)[.-])/ {
		if ($2 ~ /clock/) waiting += $1; next;
	}
	file ~ /^(\[vdso\]|\[kernel|ld-)/ { next; }
	file ~ /^lib(c|pthread)[.-]/ && $4 ~ /sched_yield|poll|select|clock_gettime|gettimeofday|sleep|syscall|asynccancel|pthread_(mutex|spin)/ { next; }
	$2 ~ /clock/ { clock += $1; }
	$2 ~ /instructions/ { instructions += $1; }
	END { if (!ended) exit 1; printf "%.0f %.0f %.0f %.0f %.0f", clock, instructions, waiting, samples, lost; }
') || covey_fail unread "$(head -c 200 "$covey_dir/log" | tr '\n\036' '  ')";
[ $covey_perf = 0 ] || covey_fail stopped $covey_perf;
covey_peak=$(awk '$1 + 0 > peak { peak = $1 + 0; } END { printf "%.0f", peak; }' "$covey_dir/peaks");
covey_say measured "$covey_times" "$covey_sums" "$covey_peak" "$(uname -m)" "$(awk '/^(model name|CPU part)/ { sub(/[^:]*: */, ""); print; exit; }' /proc/cpuinfo)";
