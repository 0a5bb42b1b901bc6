const [problem, unlock, results] = ["problem", "unlock", "results"].map((id) => document.getElementById(id));
const SECONDS_BETWEEN_LOOKS = 60, SECONDS_TO_ANSWER = 15;

async function fetchResults(key) {
  if (/[^ -~]/.test(key)) return { status: 401 };  // no header can hold it
  try {
    const headers = key ? { authorization: `Bearer ${key}` } : {};
    const answer = await fetch("report", { headers, signal: AbortSignal.timeout(1000 * SECONDS_TO_ANSWER) });
    return answer.ok ? { html: await answer.text() } : { status: answer.status, ...(await answer.json()) };
  } catch {
    return { error: "the service does not answer" };
  }
}

async function refresh() {
  const key = sessionStorage.getItem("key") ?? "";
  const { html, status, error } = await fetchResults(key);
  const locked = status === 401;
  unlock.hidden = !locked;
  problem.hidden = Boolean(html) || (locked && !key);
  problem.textContent = locked ? "That is not this service's key." : `No fresh results: ${error}.`;
  results.classList.toggle("outdated", !html);
  if (!html) return;
  all(".chart").forEach((chart) => Plotly.purge(chart));
  results.innerHTML = html;
  all(".sortable").forEach(makeSortable);
  await fitToScreen();
}

// `offbeat serve` prints an address that ends in #key=..., a part that browsers never send.
function start() {
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  if (key) sessionStorage.setItem("key", key);
  history.replaceState(null, "", location.pathname);
  refresh();
}

unlock.addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("key", unlock.elements.key.value.trim());
  refresh();
});
addEventListener("hashchange", start);
setInterval(refresh, 1000 * SECONDS_BETWEEN_LOOKS);
start();
