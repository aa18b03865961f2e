// Logs in, asks the node for its status again and again, and shows it or says why it cannot.

import { clearCluster, showCluster } from "./cluster.js";
import { byId } from "./elements.js";
import { clearPlots, showPlots } from "./plots.js";
import { clearSites, showSites } from "./sites.js";
import { showTables } from "./tables.js";
import { clearTiers, showTiers } from "./tiers.js";
import { showTiles } from "./tiles.js";
import { clearTransforms, showTransforms } from "./transforms.js";
import * as units from "./units.js";

const SHORTEST_RANGE_SECONDS = 60;
const DEFAULT_RANGE_SECONDS = 300;
const PAUSE_MS = 1000;
const LONG_RANGE_PAUSE_MS = 5000;
const PATIENCE_MS = 8000;

const rangeButtons = [...byId("ranges").children];

let timer = null;
let turn = 0; // An answer that comes after a newer question is dropped.
let shownTime = null;
let isAskingCluster = false;

function ask(path, body) {
  const posting = { method: "POST", headers: { "Content-Type": "application/json" } };
  const options = body ? { ...posting, body: JSON.stringify(body) } : {};

  return fetch(path, { ...options, signal: AbortSignal.timeout(PATIENCE_MS) });
}

// The range is in the address, so that a reload or a link keeps it.
function chosenRange() {
  const chosen = rangeButtons.find((button) => `#${button.value}` === location.hash);

  return chosen ? Number(chosen.value) : null;
}

// Until a range is chosen, a young node's few figures get the whole width.
function plottedSeconds(status) {
  const lived = Math.max(status.uptime_seconds, SHORTEST_RANGE_SECONDS);

  return chosenRange() ?? Math.min(lived, DEFAULT_RANGE_SECONDS);
}

function showTrouble(text) {
  byId("trouble").hidden = text === "";
  if (byId("trouble").textContent !== text) byId("trouble").textContent = text;

  byId("link").textContent = text === "" ? "Live" : "Disconnected";
  byId("board").classList.toggle("is-stale", text !== "");
}

function showLogin(refusal) {
  shownTime = null;
  showTrouble("");
  clearPlots();
  clearCluster();
  clearSites();
  clearTiers();
  clearTransforms();
  for (const id of ["tiles", "jobs", "mounts", "operations", "key", "about"])
    byId(id).replaceChildren();

  byId("board").hidden = byId("account").hidden = true;
  byId("login").hidden = false;
  byId("refusal").textContent = refusal;
  byId("login").elements.key.focus();
}

// Apart from the status, which must not wait for a member that hangs.
async function refreshCluster({ key, bound, sites }) {
  if (isAskingCluster) return;

  isAskingCluster = true;
  const cluster = await ask("cluster")
    .then((answer) => (answer.ok ? answer.json() : null))
    .catch(() => null);
  isAskingCluster = false;

  byId("cluster").classList.toggle("is-stale", cluster === null);
  if (cluster === null || byId("key").textContent !== key) return;

  showCluster(cluster, bound);
  if (sites) showSites(cluster.sites ?? sites);
}

function showStatus(status, range) {
  const about = [`Up for ${units.age(status.uptime_seconds)}`, `version ${status.version}`];

  if (!status.bound) about.splice(1, 0, units.counted(status.levels.connections, "connection"));

  shownTime = status.time;
  showTrouble("");

  byId("login").hidden = true;
  byId("board").hidden = byId("account").hidden = false;
  byId("board").classList.toggle("is-bound", status.bound);
  byId("bound").hidden = !status.bound;
  byId("key").textContent = status.key;
  byId("about").textContent = about.join(" · ");

  for (const button of rangeButtons)
    button.setAttribute("aria-pressed", Number(button.value) === range);

  showTiles(status);
  if (!status.bound) showTiers(status);
  if (!status.bound) showPlots(status, plottedSeconds(status));
  showTables(status);

  if (status.transforms) showTransforms(status);
  else clearTransforms();

  if (!status.sites) clearSites();
  else if (!status.cluster_name) showSites(status.sites);

  if (status.cluster_name) refreshCluster(status);
  else clearCluster();
}

// {code, status}, with a code of 0 if the node gave no whole answer.
async function fetchStatus(range) {
  try {
    const answer = await ask(`status?history=${range}`);

    return { code: answer.status, status: answer.ok ? await answer.json() : null };
  } catch {
    return { code: 0, status: null };
  }
}

async function refresh() {
  const ownTurn = ++turn;
  const range = chosenRange() ?? DEFAULT_RANGE_SECONDS;

  clearTimeout(timer);
  const { code, status } = await fetchStatus(range);

  if (ownTurn !== turn) return;

  if (code === 403) {
    showLogin(shownTime === null ? "" : "The session has ended. Log in again.");
    return;
  }

  const isCoarse = status?.history?.step_seconds > 1;

  if (!document.hidden) timer = setTimeout(refresh, isCoarse ? LONG_RANGE_PAUSE_MS : PAUSE_MS);

  if (status !== null) {
    showStatus(status, range);
    return;
  }

  const cause = code === 0 ? "The node does not answer." : `The node answers with error ${code}.`;
  const age = shownTime === null ? "" : ` These figures are from ${units.clock(shownTime)}.`;

  showTrouble(`${cause}${age} Trying again…`);
}

async function logIn(event) {
  const { key, secret } = byId("login").elements;
  const refusals = {
    403: "The key id or the secret is wrong.",
    429: "Too many failed logins. Try again in ten seconds.",
  };

  event.preventDefault();
  byId("refusal").textContent = "";

  const answer = await ask("login", { id: key.value.trim(), secret: secret.value }).catch(() => {});

  secret.value = "";

  if (answer?.ok) await refresh();
  else if (!answer) byId("refusal").textContent = "The node does not answer.";
  else byId("refusal").textContent = refusals[answer.status] ?? `Error ${answer.status}.`;
}

// The figures stay for as long as the session may.
async function logOut() {
  const answer = await ask("logout", {}).catch(() => {});

  if (!answer?.ok) {
    showTrouble("The node did not confirm the logout.");
    return;
  }

  turn++;
  clearTimeout(timer);
  showLogin("");
}

byId("host").textContent = location.host;
document.title = `Forefeed · ${location.host}`;

byId("login").addEventListener("submit", logIn);
byId("logout").addEventListener("click", logOut);

for (const button of rangeButtons)
  button.addEventListener("click", () => location.replace(`#${button.value}`));

window.addEventListener("hashchange", refresh);
document.addEventListener("visibilitychange", () => {
  if (!document.hidden && byId("login").hidden) refresh();
});

refresh();
