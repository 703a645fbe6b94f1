// Brings the page to life, and readies it for paper.

const listings = [...document.querySelectorAll(".listing[data-part]")].map(
  (root) => new Listing(root),
);
for (const root of document.querySelectorAll("figure")) new Figure(root);
new Router(listings);

function setPrinting(printing) {
  document.documentElement.classList.toggle("printing", printing);
  for (const meanings of document.querySelectorAll(".meanings")) meanings.open = printing;
  if (view.root.hidden) for (const listing of listings) listing.setPrinting(printing);
}

let topBeforePrinting = 0;
addEventListener("beforeprint", () => {
  topBeforePrinting = scrollY;
  setPrinting(true);
  Figure.drawAll();
});
addEventListener("afterprint", () => {
  setPrinting(false);
  Figure.drawAll();
  scrollTo(0, topBeforePrinting);
});
