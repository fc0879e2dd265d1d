//! Graphs of kernel launches.

use super::{Driver, Function, Stream};
use crate::error::{Error, Result};
use crate::exec::Shape;

/// A graph under construction, or one that has been instantiated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Graph(pub(crate) u64);

#[derive(Clone)]
pub struct Node {
    pub function: Function,
    pub shape: Shape,
    pub parameters: Vec<u8>,
}

#[derive(Clone, Default)]
pub struct Chain {
    /// Each with its handle.
    nodes: Vec<(u64, Node)>,
    is_executable: bool,
}

impl Driver {
    fn add_graph(&mut self, chain: Chain) -> Graph {
        let graph = Graph(self.next_id());
        self.graphs.insert(graph, chain);
        graph
    }

    fn chain(&mut self, graph: Graph, is_executable: bool) -> Result<&mut Chain> {
        self.graphs.get_mut(&graph).filter(|chain| chain.is_executable == is_executable).ok_or(Error::InvalidValue)
    }

    pub fn create_graph(&mut self) -> Graph {
        self.add_graph(Chain::default())
    }

    /// Answers the node's handle. Races between launches are not checked, so a graph that allows any is refused.
    pub fn add_node(&mut self, graph: Graph, after: &[u64], node: Node) -> Result<u64> {
        let handle = self.next_id();
        let nodes = &mut self.chain(graph, false)?.nodes;
        if after != nodes.last().map(|last| last.0).as_slice() {
            return Err(Error::InvalidValue.because("each node of a graph must depend on just the one before it"));
        }
        nodes.push((handle, node));
        Ok(handle)
    }

    pub fn instantiate(&mut self, graph: Graph) -> Result<Graph> {
        let nodes = self.chain(graph, false)?.nodes.clone();
        Ok(self.add_graph(Chain { nodes, is_executable: true }))
    }

    pub fn destroy_graph(&mut self, graph: Graph, is_executable: bool) -> Result<()> {
        self.chain(graph, is_executable)?;
        self.graphs.remove(&graph);
        Ok(())
    }

    pub fn launch_graph(&mut self, stream: Stream, graph: Graph) -> Result<()> {
        for (_, Node { function, shape, parameters }) in self.chain(graph, true)?.nodes.clone() {
            self.launch(stream, function, shape, parameters)?;
        }
        self.totals.graph_launches += 1;
        Ok(())
    }
}
