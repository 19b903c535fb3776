// Names are only ever added as text nodes, so no name can become markup.
(() => {
  const SHOWN = 6;
  const items = JSON.parse(document.getElementById("lists").textContent);
  const [search, matches, partners] = ["search", "matches", "partners"].map((id) => document.getElementById(id));

  const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().replace(/\s+/g, " ").trim();
  const keys = items.map(([name, id]) => [plain(name), plain(id)]);
  const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
  const percent = (share) => (share < 0.005 ? "under 1%" : `${Math.round(100 * share)}%`);

  function element(tag, className, ...children) {
    const made = Object.assign(document.createElement(tag), { className });
    made.append(...children);
    return made;
  }

  function tile([name, id, count, others]) {
    const rows = others.map(([other, shared, usual, sure]) =>
      element(
        "tr",
        "",
        element("td", "", items[other][0], sure ? "" : element("small", "", "could be chance")),
        element("td", "figure", percent(shared / count)),
        element("td", "figure small", `usually ${percent(usual / 1000)}`),
      ),
    );
    const facts = [id, counted(count, partners.dataset.basket)].filter(Boolean).join(" · ");
    const body = rows.length ? element("table", "", ...rows) : element("p", "small", "No partner stands out.");
    return element("div", "", element("h3", "", name, element("small", "", facts)), body);
  }

  function show() {
    const query = plain(search.value);
    const words = query.split(" ");
    const exact = [];
    const partial = [];
    keys.forEach(([name, id], index) => {
      if (query && (name === query || id === query)) exact.push(index);
      else if (words.every((word) => name.includes(word) || id.includes(word))) partial.push(index);
    });
    const found = exact.concat(partial);
    const rest = found.length > SHOWN ? `, of which the ${SHOWN} commonest are shown` : "";
    matches.textContent = found.length ? `${counted(found.length, partners.dataset.item)}${rest}.` : "Nothing matches.";
    partners.replaceChildren(...found.slice(0, SHOWN).map((index) => tile(items[index])));
  }

  search.addEventListener("input", show);
  show();
})();
