<?php
// Prints the URL of each public post, page and archive. With `admin`, also of their editors.
require 'wp-load.php';

function print_archive($url, $post_count) {
    echo "$url\n";
    for ($page = 2; $page <= ceil($post_count / get_option('posts_per_page')); $page++) {
        echo "{$url}page/$page/\n";
    }
}

print_archive(home_url('/'), wp_count_posts()->publish);
print_archive(get_author_posts_url(1), count_user_posts(1));
foreach (array_count_values($wpdb->get_col(
    "SELECT DATE_FORMAT(post_date, '%Y/%m') FROM $wpdb->posts WHERE post_type = 'post' AND post_status = 'publish'"
)) as $month => $post_count) {
    print_archive(home_url("/$month/"), $post_count);
}
$terms = get_terms(['taxonomy' => ['category', 'post_tag']]);
foreach ($terms as $term) {
    print_archive(get_term_link($term), $term->count);
}
$posts = get_posts(['post_type' => ['post', 'page'], 'numberposts' => -1]);
foreach ($posts as $post) {
    echo get_permalink($post), "\n";
}
if (in_array('admin', $argv)) {
    wp_set_current_user(1);
    foreach ($posts as $post) {
        echo get_edit_post_link($post, 'raw'), "\n";
    }
}
