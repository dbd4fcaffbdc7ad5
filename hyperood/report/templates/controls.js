// Connect the controls, and fill the page.
const choices = [...document.querySelectorAll("[aria-pressed]")];
for (const choice of choices) {
  choice.onclick = () => {
    view.verdict = choice.value;
    filter();
  };
}
byId("search").oninput = filter;
byId("clear").onclick = () => showOnly({});
byId("previous").onclick = () => turnTo(view.start - PAGE);
byId("next").onclick = () => turnTo(view.start + PAGE);
byId("export").onclick = download;
byId("copy").onclick = () =>
  navigator.clipboard.writeText(delimited("\t")).then(
    () => (byId("copy").textContent = "Copied"),
    () => (byId("copy").textContent = "The browser refused to copy"),
  );

// Paper has no next page to click.
let pageOnScreen = 0;
addEventListener("beforeprint", () => {
  pageOnScreen = view.start;
  turnTo(0, MOST_PRINTED);
  if (data.families.length) showTiles(Math.max(byId("tiles").children.length, 12));
});
addEventListener("afterprint", () => turnTo(pageOnScreen));

for (const dialog of document.querySelectorAll("dialog")) {
  dialog.querySelector(".close").onclick = () => dialog.close();
  dialog.onclick = (event) => event.target === dialog && dialog.close();
}
byId("card").onkeydown = ({ key }) => {
  if (key === "ArrowLeft" || key === "ArrowRight") byId(key === "ArrowLeft" ? "earlier" : "later").click();
};

for (const part of document.querySelectorAll(".tree [data-family], .tree [data-branches]")) {
  const { family, branches } = part.dataset;
  part.onclick = () => (family ? showFamily(family) : showOnly({ branch: branches.split(" ").map(Number) }));
  part.onkeydown = ({ key }) => key === "Enter" && part.onclick();
}
if (data.families.length) {
  byId("family").onchange = filter;
  byId("more-families").onclick = () => showTiles(byId("tiles").children.length + 24);
  showTiles(4);
}
byId("highest")?.append(...data.highest.map((row, index) => card(row, index + 1)));

sort(shownColumns.find((column) => column.kind === "score"), true);
byId("waiting").hidden = true;
byId("browser").hidden = false;
