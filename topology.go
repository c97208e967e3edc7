package perkey

import "github.com/perkey/perkey/internal/topology"

// Node is a part of a topology. Its Kind is "topic", "channel", "processor", "state" or "table".
type Node struct{ Kind, Name string }

// Edge says that data flows from one node to another, or that a processor keeps some state.
type Edge struct{ From, To Node }

// Topology returns the app's graph, in the order of its declarations.
func (a *App) Topology() (edges []Edge) {
	for _, e := range topology.Edges(a.config.Program) {
		edges = append(edges, Edge{Node(e.From), Node(e.To)})
	}
	return edges
}

// Mermaid returns the app's topology as a Mermaid flowchart.
func (a *App) Mermaid() string { return topology.Mermaid(topology.Edges(a.config.Program)) }
