// Checks the model, and only then shows the page and answers its controls.

/** What is left of the shorter of A4 and Letter inside the margins, in CSS pixels. */
const SHEET_HEIGHT = (255 / 25.4) * 96;
const MOST_PRINTED_PLOTS = 30;

/** Shows no number from here on. @param {unknown} error */
function showFailure(error) {
  document.body.dataset.state = "failed";
  const causes = [
    error instanceof Error ? error.message : String(error),
    "The file may have been changed or cut short. Get a fresh copy, or try a current browser.",
  ];
  document.querySelector("main")?.remove();
  byId("failure").replaceChildren(
    notice("failure", "This page failed its check, so it shows no number.", causes),
  );
}

/** @param {Profiles} profiles */
function fitOneSheet(profiles) {
  const { body } = document;
  const crowded = profiles.fields.length > MOST_PRINTED_PLOTS;
  if (!crowded) profiles.job.finish();
  body.classList.add("paper");
  body.classList.toggle("crowded", crowded);
  for (let fit = 0.85; fit > 0.2; fit *= 0.95) {
    body.style.setProperty("--fit", String(fit));
    if (body.offsetHeight * fit <= SHEET_HEIGHT) break;
  }
}

/** A wide screen keeps the answer beside the fields. A narrow one shows its summary once it has scrolled away. */
function keepAnswerInSight() {
  const answer = byId("answer");
  new ResizeObserver(() => answer.style.setProperty("--height", `${answer.offsetHeight}px`)).observe(answer);
  const toggle = () => byId("summary").classList.toggle("shown", answer.getBoundingClientRect().top < -100);
  addEventListener("scroll", toggle, { passive: true });
}

/** @param {string} address */
async function copyLink(address) {
  try {
    await navigator.clipboard.writeText(address);
    byId("copied").textContent = "The link to this case is copied.";
  } catch {
    byId("copied").textContent = "Copy the link from the address bar.";
  }
}

async function openCalculator() {
  /** @type {Contents} */
  const contents = JSON.parse(byId("contents").textContent);
  const model = await loadModel(JSON.parse(byId("graph").textContent));
  checkModel(model, contents.check);
  for (const label of contents.labels) LABELS.set(label.text, label);
  const fields = contents.inputs.map((input, at) => new Field(input, at, contents.missing, changed));
  const targets = testedOn(contents.targets, contents.inputs);
  const profiles = new Profiles(model, targets, fields, changed);
  const batch = new Batch(model, contents, fields);
  let pendingAddress = 0;

  function answer() {
    clearTimeout(pendingAddress);
    for (const field of fields) field.read();
    showCase(model, { ...contents, targets }, fields);
    profiles.update();
    if (byId("fill").checked) batch.update();
    byId("copied").textContent = "";
  }

  function changed() {
    answer();
    byId("address").replaceChildren();
    // Browsers limit how often a page may change its address, and a drag would exceed that.
    pendingAddress = setTimeout(keepAddress, 150);
  }

  function keepAddress() {
    try {
      history.replaceState(null, "", addressOf(fields));
    } catch {
      // A preview in a sandbox has no address to change.
    }
  }

  function followAddress() {
    readAddress(fields);
    answer();
  }

  byId("fields").append(...fields.map(({ element }) => element));
  showFacts(contents);
  followAddress();
  if (byId("pasted").value) batch.update();
  addEventListener("hashchange", followAddress);
  addEventListener("beforeprint", () => fitOneSheet(profiles));
  addEventListener("afterprint", () => document.body.classList.remove("paper", "crowded"));
  for (const id of Object.values(PLOT_CHOICES)) byId(id).addEventListener("change", keepAddress);
  byId("print").addEventListener("click", () => print());
  byId("copy").addEventListener("click", () => {
    keepAddress();
    copyLink(addressOf(fields));
  });
  byId("reset").addEventListener("click", () => {
    for (const field of fields) field.write(field.start);
    changed();
  });
  keepAnswerInSight();
  document.body.dataset.state = "ready";
}

// After an error, the numbers in sight might belong to other inputs.
addEventListener("error", (event) => showFailure(event.error ?? event.message));
addEventListener("unhandledrejection", (event) => showFailure(event.reason));
openCalculator();
