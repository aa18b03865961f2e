// The cluster: its nodes, hints and hot files. A node that did not answer has an error and no
// figures, and a bound key is given none of any node.

import { byId, element, show } from "./elements.js";
import { file, name, shareBar, showTable } from "./tables.js";
import * as units from "./units.js";

const ERRORS_SHOWN = 5;

function state(node) {
  const shown = (tone, text) => element("span", `state ${tone}`, text);

  if (node.error) return shown("bad", node.draining ? "Unreachable, draining" : "Unreachable");
  if (node.draining) return shown("warning", "Draining");
  return node.etcd_connected === false ? shown("warning", "No etcd") : shown("good", "Up");
}

function nodeName(node, ownName) {
  const made = name(node.name);

  made.title = node.url;
  return element("span", "", made, node.name === ownName ? element("span", "tag", "this one") : "");
}

function figure(title, cell) {
  return { title, cell: (node) => (node.error ? element("span", "quiet", "–") : cell(node)) };
}

function cacheFill(node) {
  const made = shareBar(units.ratio(node.cache_bytes, node.cache_capacity_bytes), "series-3");

  made.title = `${units.bytes(node.cache_bytes)} of ${units.bytes(node.cache_capacity_bytes)}`;
  return made;
}

const FIGURE_COLUMNS = [
  figure("Cache", cacheFill),
  figure("Connections", (node) => units.count(node.connections)),
  figure("Requests", ({ recent }) => units.frequency(units.ratio(recent.requests, recent.seconds))),
  figure("Serving", ({ recent }) => units.speed(units.ratio(recent.sent_bytes, recent.seconds))),
  figure("Served", (node) => units.bytes(node.totals.sent_bytes)),
  figure("From members", (node) => units.bytes(node.totals.peer_bytes)),
  figure("From origins", (node) => units.bytes(node.totals.origin_bytes)),
];

function nodeColumns(cluster, bound) {
  return [
    { title: "Node", text: true, cell: (node) => nodeName(node, cluster.node) },
    { title: "State", text: true, cell: state },
    { title: "Weight", cell: (node) => units.count(node.weight) },
    ...(bound ? [] : FIGURE_COLUMNS),
  ];
}

function hintFiles({ files, file_count }) {
  const more = file_count > 1 ? [`+${units.count(file_count - 1)}`] : [];

  return file(files[0]?.url ?? "", ...more);
}

function hintCopies(hint) {
  const text = units.bytes(hint.extra_bytes);

  return hint.limited ? element("span", "warning", `${text}, limited`) : text;
}

const HINT_COLUMNS = [
  { title: "Files", text: true, cell: hintFiles },
  {
    title: "By",
    text: true,
    cell: (hint) => (hint.reactive ? element("span", "quiet", "reactive") : name(hint.key)),
  },
  { title: "Size", cell: (hint) => units.bytes(hint.bytes) },
  { title: "Extra copies", cell: hintCopies },
  { title: "Ends in", cell: (hint) => units.age(hint.expires_in) },
];

const HOT_COLUMNS = [
  { title: "File", text: true, cell: (hot) => file(hot.url) },
  { title: "Readers", cell: (hot) => units.count(hot.heat) },
  { title: "Replicas", cell: (hot) => units.count(hot.replicas) },
];

function cautions({ etcd, nodes, strangers, drained }) {
  const line = (tone, text) => element("p", tone, text);
  const failed = nodes.filter((node) => node.error).slice(0, ERRORS_SHOWN);
  const foreign = `Passed over in etcd: ${units.counted(strangers, "record")} with another secret.`;

  return [
    ...(etcd.connected ? [] : [line("bad", `These nodes are as last heard. ${etcd.error}`)]),
    ...failed.map((node) => line("bad", `${node.name}: ${node.error}`)),
    ...(strangers > 0 ? [line("warning", foreign)] : []),
    ...drained.map((one) => line("quiet", `${one} is stopped, and still marked as draining.`)),
  ];
}

function describeHintSpace(cluster, bound) {
  const used = units.bytes(units.sum(cluster.hints.map((hint) => hint.extra_bytes)));

  if (bound) return "Those for this key's mounts.";
  return `Their extra copies take ${used} of ${units.bytes(cluster.hint_space_bytes)}.`;
}

// At the top of the page, since the rest lies below the plots.
function showRoll({ name: clusterName, etcd, nodes }) {
  const answering = nodes.filter((node) => !node.error).length;
  const isWell = etcd.connected && answering === nodes.length;
  const count = `${answering} of ${units.counted(nodes.length, "node")} answering`;
  const text = `Cluster ${clusterName}: ${count}${etcd.connected ? "" : ", no etcd"}`;

  byId("roll").className = `state ${isWell ? "good" : "bad"}`;
  show(byId("roll"), [new Text(text)]);
}

export function showCluster(cluster, bound) {
  const { etcd, nodes } = cluster;
  const periods = bound ? "" : " Rates are of the last 10 s, and totals since each node started.";

  byId("cluster").hidden = byId("roll").hidden = false;
  byId("etcd").className = `state ${etcd.connected ? "good" : "bad"}`;

  showRoll(cluster);
  show(byId("cluster-name"), [new Text(cluster.name)]);
  show(byId("etcd"), [new Text(etcd.connected ? "etcd connected" : "etcd out of reach")]);
  show(byId("members"), [new Text(`${units.counted(nodes.length, "node")}.${periods}`)]);
  show(byId("hint-space"), [new Text(describeHintSpace(cluster, bound))]);
  show(byId("cautions"), cautions(cluster));

  showTable("nodes", nodeColumns(cluster, bound), nodes, "No node is known to be a member.");
  showTable("hints", HINT_COLUMNS, cluster.hints, "There are no hints.");
  showTable("hot", HOT_COLUMNS, cluster.hot, "No file has many readers.");
}

export function clearCluster() {
  byId("cluster").hidden = byId("roll").hidden = true;
  for (const id of ["cluster-name", "members", "hint-space", "cautions", "nodes", "hints", "hot"])
    byId(id).replaceChildren();
}
