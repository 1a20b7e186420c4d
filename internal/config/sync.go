package config

import "cmp"

// The values of --sync.
const (
	AllReduce = "allreduce"
	Downpour  = "downpour"
	Gossip    = "gossip"
)

// How the ranks of a net work together. A job may resume on other ranks, so most may change.
var (
	Sync = declare(SyncGroup, AllReduce, Option{
		Name: "sync", Help: "`HOW` workers share parameters", Choices: []string{AllReduce, Downpour, Gossip}, Checkpoint: ByEffect,
		Rule: func(o *Values, value any) string {
			name := ModelName(o)
			return cmp.Or(
				when(value == Downpour && !nets.include(name), "--sync downpour %s", nets.Advice),
				when(value == Gossip && !nets.include(name) && name != LinearModel,
					"--sync gossip is for linear models and nets, not --model %s; choose one of those, or drop it", name))
		},
	})
	FetchEvery = declareInterval(SyncGroup, Sync, "fetch-every", "fetch fresh parameters", 4)
	PushEvery  = declareInterval(SyncGroup, Sync, "push-every", "push gradients", 4)
	Split      = declare(SyncGroup, 1, Option{
		Name: "split", Help: "spread the layers of each replica of a net over `N` workers", Range: count, Checkpoint: MayChange,
		Rule: func(o *Values, value any) string {
			splits := value.(int) > 1
			return cmp.Or(
				when(splits && Sync.Get(o) == Gossip, "--split needs --sync allreduce or downpour; a node that gossips has a whole net"),
				when(splits && !nets.include(ModelName(o)), "--split %s", nets.Advice))
		},
	})
)

func declareInterval(group *Group, sync Key[string], name, action string, steps int) Key[int] {
	return declare(group, steps, Option{
		Name: name, Auto: when(steps > 1, "%d, and less while the steps are few", steps), Help: "under downpour, " + action + " every `N` steps", Range: between(1, 1000), Checkpoint: MayChange,
		Rule: func(o *Values, _ any) string {
			return when(sync.Get(o) != Downpour, "--%s needs --sync downpour", name)
		},
	})
}

// The values of --update.
const (
	Corrected = "corrected"
	Plain     = "plain"
)

// MaxAgreement is the most that --agree may be.
const MaxAgreement = 1 << 20

// How the nodes of a mesh gossip.
var (
	Update = declare(MeshGroup, Corrected, Option{
		Name: "update", Help: "`HOW` a node steps under gossip, with or without allowing for unlike data",
		Choices: []string{Corrected, Plain},
		Rule:    func(o *Values, _ any) string { return needsGossip(o, "update") },
	})
	Agree = declare(MeshGroup, 0, Option{
		Name: "agree", Help: "under gossip, average for `N` rounds before a model is judged or saved",
		Auto: "enough to agree; 0 under --update plain", Range: between(0, MaxAgreement),
		Rule: func(o *Values, _ any) string { return needsGossip(o, "agree") },
	})
	Compress = declare(MeshGroup, false, Option{
		Name: "compress", Help: "under gossip, send differences at 2.25 bits a parameter",
		Rule: func(o *Values, value any) string { return when(value.(bool), "%s", needsGossip(o, "compress")) },
	})
	Topology = declare(MeshGroup, "exponential", Option{
		Name: "topology", Help: "`WHO` hears whom under gossip: ring, full, exponential, or a file of links",
		Checkpoint: ByEffect, Agreement: PerNode, // the nodes compare the graph, however it is named
		Rule: func(o *Values, _ any) string {
			return cmp.Or(needsGossip(o, "topology"),
				when(Radio.Given(o), "--topology cannot go with --radio, whose plan says who hears whom; drop one of them"))
		},
	})
	Radio = declare(MeshGroup, "", Option{
		Name: "radio", Help: "gossip as in a `PLAN` from covey plan radio, and report its air time",
		Checkpoint: ByEffect, Agreement: SameContent,
		Rule: func(o *Values, _ any) string { return needsGossip(o, "radio") },
	})
	TargetAccuracy = declare(MeshGroup, 0.0, Option{
		Name: "target-accuracy", Help: "under gossip, report how long the nodes take to reach a mean accuracy of `X`",
		Range: Range{"be above 0 and at most 1", func(x float64) bool { return x > 0 && x <= 1 }}, Checkpoint: ByEffect,
		Rule: func(o *Values, _ any) string { return needsGossip(o, "target-accuracy") },
	})
	CheckEvery = declare(MeshGroup, 250, Option{
		Name: "check-every", Help: "look for --target-accuracy every `N` rounds", Range: count, Checkpoint: MayChange,
		Rule: func(o *Values, _ any) string {
			return cmp.Or(needsGossip(o, "check-every"), when(!TargetAccuracy.Given(o), "--check-every needs --target-accuracy"))
		},
	})
)

func needsGossip(o *Values, name string) string {
	return when(Sync.Get(o) != Gossip, "--%s needs --sync gossip", name)
}
