import { setTimeout } from "node:timers/promises";
import Link from "next/link";
import { Suspense } from "react";
import articles from "../../articles.json";

export const dynamic = "force-dynamic";

async function findArticle(params) {
  const { slug } = await params;
  return articles.find((article) => article.slug === slug);
}

export async function generateMetadata({ params }) {
  return { title: (await findArticle(params)).title };
}

async function Article({ params }) {
  // The delay makes React send the fallback first, and the article later in a hidden element.
  await setTimeout(30);
  const { title, summary, sections, related_slugs } = await findArticle(params);
  return (
    <article>
      <h1>{title}</h1>
      <p>{summary}</p>
      {Object.entries(sections).map(([heading, text]) => (
        <section key={heading}>
          <h2>{heading}</h2>
          <p>{text}</p>
        </section>
      ))}
      {related_slugs.map((slug) => (
        <p key={slug}>
          <Link href={`/articles/${slug}`}>{slug}</Link>
        </p>
      ))}
    </article>
  );
}

export default function Page({ params }) {
  return (
    <Suspense fallback={<p>Loading...</p>}>
      <Article params={params} />
    </Suspense>
  );
}
