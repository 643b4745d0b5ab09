import { useEffect, useState } from "react";
import { createRoot } from "react-dom/client";
import { BrowserRouter, HashRouter, Link, Route, Routes, useParams } from "react-router";

// As in many apps, the old item stays on the page until the new one has arrived.
function Item() {
  const { id = 0 } = useParams();
  const [item, setItem] = useState(null);
  useEffect(() => {
    fetch(`/api/${id}.json`).then((response) => response.json()).then(setItem);
  }, [id]);
  useEffect(() => {
    if (item) document.title = item.title;
  }, [item]);
  if (!item) return <p>Loading…</p>;
  return (
    <article>
      <h1>{item.title}</h1>
      {item.paragraphs.map((text) => <p key={text}>{text}</p>)}
      <ul>
        {item.related.map((to) => <li key={to}><Link to={`/item/${to}`}>Item {to}</Link></li>)}
      </ul>
    </article>
  );
}

const root = document.getElementById("app");
const Router = root.dataset.router === "hash" ? HashRouter : BrowserRouter;
createRoot(root).render(
  <Router>
    <nav><Link to="/">Home</Link></nav>
    <Routes>
      <Route path="/" element={<Item />} />
      <Route path="/item/:id" element={<Item />} />
      <Route path="*" element={<h1>Not found</h1>} />
    </Routes>
  </Router>,
);
