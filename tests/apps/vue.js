import { createApp, h, ref, watchEffect } from "vue";
import * as routing from "vue-router";

const { RouterLink, RouterView } = routing;
const renderLink = (to, text) => h(RouterLink, { to }, () => text);

const Item = {
  props: { id: { default: 0 } },
  setup(props) {
    const item = ref(null);
    watchEffect(async () => {
      item.value = await (await fetch(`/api/${props.id}.json`)).json();
      document.title = item.value.title;
    });
    return () =>
      item.value
        ? h("article", [
            h("h1", item.value.title),
            item.value.paragraphs.map((text) => h("p", text)),
            h("ul", item.value.related.map((to) => h("li", renderLink(`/item/${to}`, `Item ${to}`)))),
          ])
        : h("p", "Loading…");
  },
};

const root = document.getElementById("app");
const router = routing.createRouter({
  history: root.dataset.router === "hash" ? routing.createWebHashHistory() : routing.createWebHistory(),
  routes: [
    { path: "/", component: Item },
    { path: "/item/:id", component: Item, props: true },
    { path: "/:rest(.*)", component: { render: () => h("h1", "Not found") } },
  ],
});
createApp({ render: () => [h("nav", renderLink("/", "Home")), h(RouterView)] }).use(router).mount(root);
