import Link from "next/link";
import articles from "./articles.json";

export const metadata = { title: "Generated magazine" };

export default function Home() {
  return (
    <>
      <h1>Generated magazine</h1>
      {articles.slice(0, 5).map(({ slug, title, summary }) => (
        <p key={slug}>
          <Link href={`/articles/${slug}`}>{title}</Link> {summary}
        </p>
      ))}
    </>
  );
}
