// What the fragment of the address shows:
//
//   #name                  a section, or a listing with all its rows
//   #name/reason/reason    a listing, filtered
//   #name/at/12            a listing as it was left, at its twelfth row
//   #name/row/12           that row's view

function focusOn(target, options) {
  if (!target.matches("a, button, input")) target.tabIndex = -1;
  target.focus(options);
}

class Router {
  /** For each entry of the history that has been left, its scroll position and focus. */
  places = new Map();

  constructor(listings) {
    this.listings = new Map(listings.map((listing) => [listing.name, listing]));
    history.scrollRestoration = "manual";
    document.addEventListener("click", (event) => this.follow(event));
    addEventListener("popstate", () => {
      this.leave();
      this.arrive();
    });
    this.arrive();
  }

  follow(event) {
    const link = event.target.closest('a[href^="#"]');
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    this.leave(link);
    history.pushState(null, "", link.hash);
    this.arrive();
  }

  /** From one view to its neighbour. It takes that entry's place, so Back still finds the list. */
  step(hash, button) {
    history.replaceState(null, "", hash);
    this.arrive();
    view.root.querySelector(button).focus();
  }

  leave(focused = document.activeElement) {
    this.places.set(this.entry, { top: scrollY, focused, href: focused.getAttribute("href") });
  }

  arrive() {
    this.entry = history.state ?? `${performance.timeOrigin} ${this.places.size} ${location.hash}`;
    history.replaceState(this.entry, "");
    const place = this.places.get(this.entry);
    const [name, verb, which] = location.hash.slice(1).split("/").map(decoded);
    const listing = this.listings.get(name);
    const row = Number(which) - 1;
    if (verb === "row" && listing?.template && row in listing.all) {
      view.open(listing, row, (hash, button) => this.step(hash, button));
      scrollTo(0, 0);
      focusOn(view.root.querySelector("h1"), { preventScroll: true });
    } else {
      view.close();
      if (!place) this.showInReport(name, verb, which);
    }
    if (place) this.restore(place);
  }

  showInReport(name, verb, which) {
    const listing = this.listings.get(name);
    if (verb !== "at") listing?.choose(verb === "reason" ? which : null);
    const link = verb === "at" ? listing?.reveal(Number(which) - 1) : null;
    const target = link ?? document.getElementById(name);
    if (!target) return scrollTo(0, 0);
    const block = link ? "center" : "start";
    target.scrollIntoView({ block });
    Figure.drawNear(); // Their heights move what is below them.
    target.scrollIntoView({ block });
    focusOn(target, { preventScroll: true });
  }

  /** A link that has since been made anew is found by its address. */
  restore({ top, focused, href }) {
    const links = (view.root.hidden ? view.report : view.root).querySelectorAll("a");
    const target = focused.isConnected ? focused : [...links].find((link) => link.hash === href);
    target?.focus({ preventScroll: true });
    scrollTo(0, top);
  }
}

/** An address may have been cut short in the middle of an escape. */
function decoded(step) {
  return new URLSearchParams(`step=${step}`).get("step");
}
