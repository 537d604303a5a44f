//! Finds import cycles between the top-level modules of a crate.

use std::collections::BTreeSet;

use super::imports::ImportGraph;

/// Describes each strongly connected component of `graph`, with the imports inside it.
pub fn describe_cycles(graph: &ImportGraph) -> Vec<String> {
    let components: BTreeSet<_> = graph.keys().map(|module| find_component(graph, module)).collect();
    let describe_component = |component: BTreeSet<&str>| {
        let mut lines =
            vec![format!("import cycle between {}:", Vec::from_iter(component.clone()).join(", "))];
        for importer in &component {
            let imports = graph[*importer].iter().filter(|(module, _)| component.contains(module.as_str()));
            lines.extend(imports.map(|(module, path)| format!("  {importer} -> {module} ({path})")));
        }
        lines.join("\n")
    };
    components.into_iter().filter(|component| !component.is_empty()).map(describe_component).collect()
}

/// Returns the modules that share a cycle with `module`, including it, or none if it is in no cycle.
fn find_component<'a>(graph: &'a ImportGraph, module: &'a str) -> BTreeSet<&'a str> {
    let mut component = find_reachable_modules(graph, module);
    component.retain(|other| find_reachable_modules(graph, other).contains(module));
    component
}

fn find_reachable_modules<'a>(graph: &'a ImportGraph, start: &'a str) -> BTreeSet<&'a str> {
    let (mut reachable, mut stack) = (BTreeSet::new(), vec![start]);
    while let Some(module) = stack.pop() {
        let imported_modules = graph.get(module).into_iter().flat_map(|imports| imports.keys());
        stack.extend(imported_modules.map(String::as_str).filter(|imported| reachable.insert(*imported)));
    }
    reachable
}

#[test]
fn each_cycle_is_reported_once_with_its_imports() {
    let mut graph = ImportGraph::new();
    for edge in ["a b", "b c", "c a", "c d", "d e", "e d", "e leaf", "top a", "top leaf"] {
        let (importer, module) = edge.split_once(' ').unwrap();
        graph.entry(importer.into()).or_default().insert(module.into(), module.to_uppercase());
    }
    assert_eq!(
        describe_cycles(&graph),
        [
            "import cycle between a, b, c:\n  a -> b (B)\n  b -> c (C)\n  c -> a (A)",
            "import cycle between d, e:\n  d -> e (E)\n  e -> d (D)",
        ]
    );
}
